// The collectives of one job: this rank's part in them, and its caller's wait.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "engine/collective/participant.h"
#include "engine/collective/survival.h"

namespace rmpipp {

class Collectives {
 public:
  Collectives(Context& context, const Membership& job, Wire& wire, const Deaths& deaths,
              Survey& survey, Detector& detector, Waiter& waiter, Survival& survival)
      : services_{context, job, wire, deaths, survey, detector},
        context_(context),
        waiter_(waiter),
        survival_(survival) {}

  Participant& add(CommId comm, Group group, mpi::Comm handle, mpi::Permit permit);
  void remove(CommId comm);

  Items collect(Participant& own, Fingerprint print, Payloads payloads);
  // Adds a communicator of the first `size` members. The others get null.
  Participant* construct(Participant& own, Fingerprint print, Rank size);
  void forfeit(Participant& own, const std::string& reason);

  void accept(CommId comm, Delivery& delivery);
  bool advance();
  void review_deaths();
  void note_verdict(const std::vector<Voided>& voided);
  [[nodiscard]] std::vector<Round> rounds() const;
  // True while others wait for this rank's data.
  [[nodiscard]] bool is_moving() const;

 private:
  std::optional<Items> meet(Participant& own, const Fingerprint& print, const Payloads& payloads);
  void keep_serving();
  Rendezvous::Turnout await_members(Rendezvous& place);
  std::shared_ptr<Participation> attend(Participant& own, Fingerprint print, Payloads payloads);
  void raise_any_fault(const Participant& own, Participation& part) const;
  void note_busy(Participant& own);
  void retire(Participant& own);

  const CollectiveServices services_;
  Context& context_;
  Waiter& waiter_;
  Survival& survival_;
  Seconds polled_at_ = 0;  // between meetings
  std::map<CommId, Participant> comms_;
  Participant* latest_ = nullptr;  // to have had a call, for which most messages are
  std::vector<Participant*> busy_;
  std::vector<Participant*> closing_;  // freed, but the others may need it for a part still
  std::deque<CommId> retired_;         // the last few, which still answer a withdrawal
};

}  // namespace rmpipp
