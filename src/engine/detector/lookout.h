// What a judge knows between its surveys: the last snapshot, and the states that ranks have settled
// in since. That proves nothing, but tells when another survey could.
#pragma once

#include <map>
#include <optional>

#include "protocol/state.h"

namespace rmpipp {

// Most waits are shorter, and nobody hears of those.
constexpr Seconds kTimeToSettle = 0.25;

// True if the rank cannot go on by itself, however short a time it has been so.
bool is_passive(const RankState& state);
// The same for two states of a rank if no verdict can tell them apart. Empty unless the rank is
// passive and has settled.
Bytes essence_of(RankState state);

class Lookout {
 public:
  void note(Rank rank, RankState state);
  // The next snapshot has a later state of this rank.
  void forget(Rank rank) { updates_.erase(rank); }
  void note_snapshot() { is_alarming_.reset(); }

  // True if settled ranks may be stuck, or one may be falling silent.
  bool is_alarming(const Snapshot& snapshot, RankState own);

 private:
  std::map<Rank, RankState> updates_;
  Bytes own_essence_;
  std::optional<bool> is_alarming_;  // until there is news
};

}  // namespace rmpipp
