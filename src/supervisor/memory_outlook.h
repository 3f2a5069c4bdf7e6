// Whether a host's slaves fit their memory. Each supervisor there comes to the same answer.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "os/memory_claim.h"
#include "protocol/order.h"

namespace rmpipp {

struct MemoryOutlook {
  double limit = 0;
  double room = 0;      // until an element is stopped; negative beyond that
  double capacity = 0;  // for the growth of all running batches together
  bool is_near = false;
  int growing = 0;
  std::optional<std::size_t> youngest;  // of the claims that are growing
};

// `available` is what the host or its control group has left, whoever may be using the rest.
inline MemoryOutlook assess_memory(const std::vector<MemoryClaim>& claims, double limit,
                                   double available) {
  // For what a growing R takes between two looks, and while another is being killed.
  constexpr double kMarginEach = 48 << 20U;
  MemoryOutlook outlook;
  double own = 0;
  double shared = 0;
  double growth = 0;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const MemoryClaim& claim = claims[i];
    if (claim.is_leaving) {
      available += claim.own;
      continue;
    }
    own += claim.own;
    shared = std::max(shared, claim.shared);
    growth += claim.growth;
    if (claim.growth < kNotableGrowth) continue;
    ++outlook.growing;
    if (!outlook.youngest || claim.since > claims[*outlook.youngest].since) outlook.youngest = i;
  }
  outlook.limit = std::min(limit, own + shared + available);
  const double margin = std::min(outlook.limit / 10, kMarginEach * std::max(1, outlook.growing));
  outlook.room = outlook.limit - margin - own - shared;
  outlook.capacity = outlook.room + growth;
  outlook.is_near = outlook.room < margin;
  return outlook;
}

}  // namespace rmpipp
