// Who waits for whom, as the ranks say it. Whether a wait can end is for verdict.h to judge.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

// A rank that the snapshot does not hold counts as one that has not answered.
const RankState& state_of(const Snapshot& snapshot, Rank rank);

inline Activity activity_of(const RankState& state) {
  const bool known = state.answered || state.activity == Activity::unreachable;
  return known ? state.activity : Activity::running;
}

inline bool is_waiting(const RankState& state) { return activity_of(state) == Activity::waiting; }

inline bool waits_in_collective(const RankState& state) {
  return is_waiting(state) && state.wait.kind == WaitKind::collective;
}

// Null if the rank does not have that communicator.
const Round* find_round(const RankState& state, CommId comm);
std::uint64_t round_of(const RankState& state, CommId comm);

// Members that wait on one communicator are in the same collective, unless an outcome is in flight.
inline bool attends(const RankState& state, CommId comm) {
  return waits_in_collective(state) && state.wait.comm == comm;
}

// Makes one need of those that differ only in their consecutive ranks.
void fold_needs(std::vector<Need>& needs);

// The waiters of one collective share their answer, so asking about all ranks takes linear time.
class Waits {
 public:
  explicit Waits(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Empty unless `rank` waits.
  const RankSet& targets(Rank rank);

  // The ranks that are reached from `starts` by following waits through ranks that `admits` lets
  // in, nearest first. A start is among them only if a wait leads to it.
  std::vector<Rank> reach(const std::vector<Rank>& starts, const std::function<bool(Rank)>& admits);

  // Counts the collectives on the communicator of one that `waiter` waits in.
  std::uint64_t collective_number(const RankState& waiter) { return attendance_of(waiter).number; }

 private:
  struct Attendance {
    std::uint64_t number = 0;
    RankSet absent;
  };

  const Attendance& attendance_of(const RankState& waiter);

  const Snapshot& snapshot_;
  std::map<CommId, Attendance> attendances_;
  std::unordered_map<Rank, RankSet> senders_;
};

}  // namespace rmpipp
