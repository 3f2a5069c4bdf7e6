// The collectives of one job: this rank's part in them, and its caller's wait.
#pragma once

#include <map>
#include <optional>

#include "engine/collective/coordinator.h"
#include "engine/collective/participant.h"
#include "engine/collective/survival.h"

namespace rmpipp {

class Collectives {
 public:
  Collectives(const Context& context, const Membership& job, Wire& wire, const Deaths& deaths,
              Survey& survey, Detector& detector, Waiter& waiter, Survival& survival)
      : context_(context),
        job_(job),
        wire_(wire),
        deaths_(deaths),
        survey_(survey),
        detector_(detector),
        waiter_(waiter),
        survival_(survival) {}

  Participant& add(CommId comm, Group group, mpi::Comm handle);
  void remove(CommId comm);
  void clear() { comms_.clear(); }

  Items collect(Participant& own, Fingerprint print, Payloads payloads);
  // Makes a communicator of the first `size` members. Empty on the others.
  mpi::Comm construct(Participant& own, Fingerprint print, Rank size);
  void forfeit(Participant& own, const std::string& reason);

  void accept(CommId comm, Delivery& delivery);
  bool advance();
  void review_deaths();
  void note_verdict(const std::vector<Voided>& voided);
  [[nodiscard]] std::vector<Round> rounds() const;
  // True while others wait for this rank's data.
  [[nodiscard]] bool is_moving() const;

 private:
  struct Roles {
    Participant own;
    std::optional<Coordinator> coordinator{};
    bool is_removed = false;
  };

  std::shared_ptr<Participation> attend(Participant& own, Fingerprint print, Payloads payloads);
  void raise_any_fault(const Participant& own, Participation& part) const;

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  const Deaths& deaths_;
  Survey& survey_;
  Detector& detector_;
  Waiter& waiter_;
  Survival& survival_;
  std::map<CommId, std::unique_ptr<Roles>> comms_;
};

}  // namespace rmpipp
