// The order in which waiting ranks act, so that the others hear of the first before their own turn.
#pragma once

#include <cmath>
#include <utility>

#include "engine/core/context.h"

namespace rmpipp {

// From 0 to 1. Turns grow denser with time, so the first has a head start whether few ranks wait or
// many. That needs the ranks that wait to be a fair sample, and so those of a larger job are
// shuffled, by the golden ratio, which spreads any range or stride evenly.
inline double lateness_of(Rank rank, Rank size) {
  constexpr Rank kMostInOrder = 32;
  constexpr double kGolden = 0.6180339887498949;
  if (rank <= 1) return 0;
  const double turns = (rank - 1) * kGolden;
  const double place = size <= kMostInOrder ? rank : 1 + (turns - std::floor(turns)) * (size - 1);
  return std::log(place) / std::log(size);
}

inline bool comes_before(Rank one, Rank other, Rank size) {
  return std::pair(lateness_of(one, size), one) < std::pair(lateness_of(other, size), other);
}

inline bool is_large(const Context& context, const Membership& job) {
  return static_cast<std::size_t>(job.size()) > context.tuning.most_served_singly;
}

}  // namespace rmpipp
