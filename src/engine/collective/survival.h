// What an SPMD job does when Open MPI lets it outlive a lost rank. The Go may be lost with it, so
// each collective ends with a vote on whether all survivors have its result. After a loss,
// every further operation raises, and the job can only end.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "engine/collective/participant.h"
#include "engine/waiting/waiter.h"
#include "mpi/tolerance.h"

namespace rmpipp {

class Survival {
 public:
  using SharedPart = std::shared_ptr<Participation>;

  Survival(const Context& context, const Membership& job, const mpi::Comm& comm, Waiter& waiter)
      : context_(context), job_(job), comm_(comm), waiter_(waiter) {}

  [[nodiscard]] bool is_on() const { return mpi::survives_lost_ranks() && !job_.has_master; }
  [[nodiscard]] bool has_lost_rank() const { return has_lost_rank_; }

  // This rank is to vote on `part` once it has been let proceed.
  void enrol(const mpi::Comm& comm, const SharedPart& part);
  // Casts and counts votes.
  void advance();
  // Runs `take_part`, which enrols, and gives the part only if all survivors have their result.
  SharedPart end_alike(const std::function<SharedPart()>& take_part);

  // Takes note of a loss that MPI has reported, and words it for the current call.
  Fault explain_loss();
  // Waits until no survivor can need this rank's votes.
  void await_survivors();

 private:
  struct Ballot {
    const mpi::Comm* comm;
    SharedPart part;
    std::optional<mpi::Vote> vote{};
    std::optional<bool> outcome{};
    bool dissents = false;

    [[nodiscard]] bool is_void() const { return !vote && part->is_over() && part->fault; }
    [[nodiscard]] bool is_closed() const { return outcome || is_void(); }
  };

  void note_loss();
  void wait_for(const Condition& done, Seconds patience);

  const Context& context_;
  const Membership& job_;
  const mpi::Comm& comm_;
  Waiter& waiter_;
  std::list<std::shared_ptr<Ballot>> ballots_;
  std::shared_ptr<Ballot> latest_;
  bool has_lost_rank_ = false;
};

}  // namespace rmpipp
