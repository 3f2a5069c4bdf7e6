// The arithmetic of reductions. Values are folded as lanes, which are wider than R's elements where
// a partial result needs more room. Folding is commutative to the last bit, so two ranks that swap
// their values come to the same result.
#pragma once

#include <cstddef>
#include <optional>

#include "mpi/comm.h"
#include "protocol/fingerprint.h"

namespace rmpipp::reduce {

struct Kernel {
  Element element;
  std::size_t lane_size;
  // `out` may be `left` or `right`.
  void (*fold)(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count);
  decltype(mpi::Fold::apply) fold_for_mpi;
  // Null if the operand's elements are lanes already.
  void (*widen)(const std::byte* operand, Rank rank, std::byte* lanes, std::size_t count);
  // Null if the lanes are the result.
  void (*narrow)(const std::byte* lanes, std::byte* result, std::size_t count);
  // MPI's own operation on these lanes, which gives the same if all operands are ordinary.
  std::optional<mpi::Builtin> builtin{};
  // Null if any operand is.
  bool (*are_ordinary)(const std::byte* operand, std::size_t count) = nullptr;

  [[nodiscard]] std::size_t result_size(std::size_t count) const {
    return count * (narrow != nullptr ? size_of(element) : lane_size);
  }
};

// Throws Error unless the fingerprint has a reduction and a type that is integer or real.
Kernel kernel_for(const Fingerprint& fingerprint);

}  // namespace rmpipp::reduce
