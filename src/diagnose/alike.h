// Sorts ranks into groups that one sentence describes, so that 500 ranks read like 5.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diagnose/waits.h"

namespace rmpipp {

struct Alike {
  std::vector<Rank> ranks;
  std::string awaited;  // "slave 2 (tag 5)", "the next rank"; empty if they do not wait or say
};

// Ranks are alike if they wait for the same and `traits` gives the same text. Three or more that
// each wait for a neighbour at one distance are alike too. Groups keep the order of `ranks`.
// With `by_role`, ranks are called master and slaves where the job has those.
std::vector<Alike> group_alike(const Snapshot& snapshot, const std::vector<Rank>& ranks,
                               bool by_role,
                               const std::function<std::string(const RankState&)>& traits);

}  // namespace rmpipp
