// One rank's part in the rounds of one communicator. A round succeeds once the top of the tree has
// heard that all members have come and agree; until then, that rank can make it fail. Every member
// hears the outcome of every round, whether or not it has come.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/collective/arbiter.h"
#include "engine/collective/mover.h"
#include "engine/collective/rendezvous.h"
#include "engine/collective/subtree.h"

namespace rmpipp {

class Participant {
 public:
  Participant(const CollectiveServices& services, CommId comm, Group group, mpi::Comm handle,
              mpi::Permit permit);
  Participant(const Participant&) = delete;
  Participant& operator=(const Participant&) = delete;
  ~Participant() = default;

  // Comes to the rendezvous, if there is one and nothing is amiss. Null if it is closed.
  Rendezvous* try_to_meet(const Fingerprint& print, const Payloads& payloads);
  // Nothing is sent before the next advance(), by when a withdrawal that has come is known.
  std::shared_ptr<Participation> join(Fingerprint print, Payloads payloads);
  // Keeps a part that has ended, so that the next call allocates none.
  void recycle(std::shared_ptr<Participation> part);
  // Takes part only to make the collective fail for all.
  void forfeit(const std::string& reason);
  void withdraw(Participation& part, const Fault& fault);
  // A verdict has found that round stuck, so a withdrawal from it is on the way.
  void note_voided(std::uint64_t round);
  void review_deaths();
  [[nodiscard]] Wait describe(const Participation& part) const;
  // True while the ranks below may have to hear from this one that `part` succeeds.
  [[nodiscard]] bool is_relied_on(const Participation& part) const {
    return part.stage == Participation::Stage::reported && !subtree_.children().empty();
  }

  void accept(Delivery& delivery);
  // True if data has moved, or a part has ended.
  bool advance();

  [[nodiscard]] const mpi::Comm& handle() const { return handle_; }
  void free_handle() {
    handle_ = {};
    rendezvous_.reset();
  }
  [[nodiscard]] CommId comm() const { return comm_; }
  [[nodiscard]] Group group() const { return group_; }
  [[nodiscard]] Round round() const;
  [[nodiscard]] bool is_parent_of(Rank rank) const;
  [[nodiscard]] bool is_busy() const { return !parts_.empty(); }
  [[nodiscard]] bool is_moving() const {
    return is_busy() && parts_.front()->stage == Participation::Stage::moving;
  }

 private:
  // A member that missed a failed collective fails when it comes, unless a later command sent it.
  struct Debt {
    std::uint64_t round = 0;
    CommandId until{};
    Fault fault;
  };
  struct VoidedRound {
    std::uint64_t round = 0;
    CommandId command_id{};  // at the verdict
  };
  struct EarlyFail {
    Setback setback;
    Generation generation{};
  };

  [[nodiscard]] bool is_first() const { return services_.job.rank == group_.first; }
  [[nodiscard]] bool is_void() const { return voided_ && voided_->round == round_; }
  // The part that is in this round, if there is one.
  [[nodiscard]] Participation* attendant() const;
  [[nodiscard]] std::vector<Death> deaths_for(const Participation& part) const;
  [[nodiscard]] Fault forfeit_fault(const std::string& reason) const;
  [[nodiscard]] CommandId horizon() const;
  [[nodiscard]] Arrive arrival_of(const Participation& part) const;
  Participation& enqueue();

  void begin(Participation& part);
  void report(Participation& part);
  void decide(Participation& part);
  void ask_to_confirm(Participation& part);
  void pass_confirmation(Participation& part);
  void proceed(Participation& part, const Go& go, Payloads payloads);

  void object(Setback setback);
  void arbitrate(Rank objector, Setback setback);
  void fail_round(Setback setback);
  void take_setback(Setback setback, Generation generation);
  void next_round();

  const CollectiveServices& services_;
  Wire& wire_;
  CommId comm_;
  Group group_;
  mpi::Comm handle_;
  std::optional<Rendezvous> rendezvous_;
  Subtree subtree_;
  Arbiter arbiter_;
  Mover mover_;
  std::vector<std::shared_ptr<Participation>> parts_;  // only the first has begun
  std::shared_ptr<Participation> spare_;
  std::uint64_t round_ = 0;      // how many outcomes it has heard
  bool has_objected_ = false;    // in this round
  std::size_t unconfirmed_ = 0;  // children
  std::optional<VoidedRound> voided_;
  std::deque<Debt> debts_;
  std::map<std::uint64_t, EarlyFail> early_fails_;  // by round; they can overtake a Go
};

}  // namespace rmpipp
