// The allreduce algorithms, each as the list of steps that one rank takes. No MPI in here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "protocol/fingerprint.h"

namespace rmpipp::reduce {

// Lanes from `begin` up to `end`.
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

// A rank reads its operand in place until a step has written those lanes of its work buffer.
enum class Store : std::uint8_t { operand, work };

struct Giving {
  Rank to = kNoRank;
  Range range;
  Store source = Store::work;
};

// What arrives ends up in the work buffer: as it is, or folded with the lanes in `own`.
struct Taking {
  Rank from = kNoRank;
  Range range;
  bool folded = false;
  Store own = Store::work;
};

// The two halves run together. An empty range means that there is no such half.
struct Step {
  Giving out;
  Taking in;
};

using Plan = std::vector<Step>;

// Leaves the result in the work buffer of every rank, or at least of `root` if there is one. There
// are at least two ranks, and the algorithm is neither native nor automatic.
Plan make_plan(Algorithm algorithm, std::size_t count, Rank rank, Rank root,
               const std::vector<HostId>& host_of_rank);

}  // namespace rmpipp::reduce
