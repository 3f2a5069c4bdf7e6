// Where the processes of mpi.comm.spawn() use rmpipp too, a job of their own shadows their plain
// communicators, so that a wait for one that has left ends in a verdict. The parent is its rank 0.
// The user's data never travel in it.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "engine/messages/transfer.h"
#include "engine/pool/neighbours.h"

namespace rmpipp {

class Shadow : public std::enable_shared_from_this<Shadow> {
 public:
  // The handshake on the intercommunicator. True on both sides if all of them use rmpipp.
  static bool greets_children(const mpi::Comm& children);
  static bool greets_parent(const mpi::Comm& parent);

  Shadow(const Context& context, Membership& job, Wire& wire, Waiter& waiter);

  void accept(Rank from, Attend attend) { attending_[from].push_back(attend); }
  void look_for_lost_ranks();
  // Plain messages are not counted, so this rank is no evidence until they must have arrived.
  [[nodiscard]] bool may_have_traffic() const;

  // `peer` is a rank of this job, and has to do `deed`.
  std::unique_ptr<Transfer> watch(std::unique_ptr<Transfer> plain, Rank peer, Tag tag, Deed deed);
  // Before a blocking plain call: `hub` hears from all the others, and lets go those that wait.
  void await_members(Rank hub, bool waits);
  [[nodiscard]] const Membership& job() const { return job_; }

 private:
  class Watched;

  const Context& context_;
  Membership& job_;
  Wire& wire_;
  Waiter& waiter_;
  Neighbours neighbours_;
  std::vector<Death> lost_;
  std::map<Rank, std::deque<Attend>> attending_;
  Seconds traffic_at_ = -kForever;
};

}  // namespace rmpipp
