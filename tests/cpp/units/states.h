// Made-up states of ranks.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "diagnose/verdict.h"

namespace rmpipp::units {

using Ranks = std::vector<Rank>;

inline RankState in_state(Activity activity, std::string call = "") {
  RankState state;
  state.answered = true;
  state.activity = activity;
  state.call = std::move(call);
  state.seconds = 62;
  return state;
}

inline RankState receiving(const Ranks& from, Tag tag = 1, Quorum quorum = Quorum::all) {
  RankState state = in_state(Activity::waiting, "mpi.recv.Robj");
  state.wait.kind = WaitKind::messages;
  state.wait.quorum = quorum;
  for (const Rank rank : from) state.wait.needs.push_back({rank, tag, {}, {}});
  return state;
}

inline RankState awaiting_replies(const Ranks& from, Quorum quorum = Quorum::all) {
  RankState state = receiving(from, kAnyTag, quorum);
  state.call = "mpi.remote.exec";
  state.wait.kind = WaitKind::results;
  return state;
}

inline RankState collecting(std::string call = "mpi.barrier", Fingerprint fingerprint = {}) {
  RankState state = in_state(Activity::waiting, std::move(call));
  state.wait.kind = WaitKind::collective;
  state.wait.fingerprint = std::move(fingerprint);
  return state;
}

// A copy of `whole` with another value in one field.
template <class Whole, class Field>
Whole with(Whole whole, Field Whole::*field, std::common_type_t<Field> value) {
  whole.*field = std::move(value);
  return whole;
}

// Numbers the states, and lets all waits be on one communicator of all ranks. No message is in
// flight.
inline Snapshot spmd_job(std::vector<RankState> states) {
  const Group everybody{0, static_cast<Rank>(states.size())};
  for (Rank rank = 0; rank < everybody.size; ++rank) {
    states[rank].rank = rank;
    states[rank].wait.group = everybody;
    for (Need& need : states[rank].wait.needs) need.group = everybody;
  }
  return {false, std::move(states), {all_routes(everybody.size)}};
}

inline Snapshot pool_job(std::vector<RankState> states) {
  return with(spmd_job(std::move(states)), &Snapshot::has_master, true);
}

// Each route that matters is shown to be quiet by itself, apart from those that `busy` lies on.
inline Snapshot with_message_in_flight(Snapshot job, std::pair<Rank, Rank> busy) {
  job.quiet.clear();
  std::vector<Route> quiet;
  for (const Route route : find_routes(job)) {
    if (!route.from.contains(busy.first) || !route.to.contains(busy.second)) quiet.push_back(route);
  }
  std::sort(quiet.begin(), quiet.end());
  return with(std::move(job), &Snapshot::quiet, std::move(quiet));
}

// A deadlock of all, in a "ring", on "any source" or in a "collective". Its routes are shown to be
// quiet one by one, which takes longest to judge.
inline Snapshot stuck_job(Rank size, const std::string& shape) {
  std::vector<RankState> states;
  for (Rank rank = 0; rank < size; ++rank) {
    const Rank from = shape == "any source" ? kAnySource : (rank + 1) % size;
    states.push_back(shape == "collective" && rank != size - 1 ? collecting() : receiving({from}));
  }
  return with_message_in_flight(spmd_job(std::move(states)), {kNoRank, kNoRank});
}

}  // namespace rmpipp::units
