// Pure functions from the ranks' states to conclusions. The states may have been taken at
// different times; a conclusion is drawn only where the message counts prove it all the same.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

// The ranks that can never act again by themselves, in order: waiting ranks whose wait cannot
// end, and the idle, dead and finished ranks that nobody can wake. Empty if no waiting rank is
// among them.
std::vector<Rank> find_stuck(const Snapshot& snapshot);

// Those that are stuck unless a message is in flight.
std::vector<Rank> find_suspects(const Snapshot& snapshot);

// The routes that have to be quiet for all suspects to be stuck: about one for each rank that a
// suspect waits for by name. None if the snapshot shows the whole job to be quiet.
std::vector<Route> find_routes(const Snapshot& snapshot);

// Makes waits of all that could hold a rank for ever without being a deadlock: its polls, and its
// sends to a rank whose budget is full.
void assume_no_way_out(Snapshot& snapshot);

// The ranks that `rank` waits for directly, in order.
std::vector<Rank> waits_for(const Snapshot& snapshot, Rank rank);

// The ranks that hold `ranks` up in the end: those that are reached by following waits, and do not
// wait themselves. Idle ranks are left out if anybody else is reached. Empty if all of them wait.
std::vector<Rank> find_culprits(const Snapshot& snapshot, const std::vector<Rank>& ranks);
inline std::vector<Rank> find_culprits(const Snapshot& snapshot, Rank rank) {
  return find_culprits(snapshot, std::vector{rank});
}

// The ranks whose waits lead to `culprit`, if they end there.
RankSet find_held_by(const Snapshot& snapshot, Rank culprit);

// The `field` of a mismatch between `counts` and `own_count`. Each side's value then says both:
// "3 elements to give, but a count of 2".
constexpr const char* kShareField = "share";

struct Mismatch {
  struct Side {
    std::string value;  // "max"
    std::vector<Rank> ranks;
  };
  std::string field;         // "collective", "root", "type", "count", "reduction", ...
  std::vector<Side> sides;   // the largest first
  std::vector<Rank> blamed;  // the minority; on a tie, all sides
  Collective operation = Collective::barrier;  // of the group's first rank
  std::string path;                            // of the first part whose layouts differ
};

// Compares the fingerprints of a group's members, given in order. Cheap if they agree.
// kAnyCount and empty `counts` agree with anything.
std::optional<Mismatch> find_mismatch(const std::vector<const Fingerprint*>& fingerprints,
                                      Group group);

}  // namespace rmpipp
