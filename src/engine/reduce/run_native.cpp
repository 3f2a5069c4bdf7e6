#include <array>

#include "engine/reduce/run.h"

namespace rmpipp::reduce {
namespace {

// One collective a chunk. That keeps counts within an int and MPI's own buffers small, and lets
// the levels of its tree work at the same time.
class NativeRun final : public Run {
 public:
  NativeRun(Lanes lanes, const mpi::Comm& comm, Rank root)
      : lanes_(std::move(lanes)),
        comm_(comm),
        gets_result_(root == kNoRank || root == comm.rank()) {
    if (root != kNoRank) root_ = root;
  }

  bool advance() override {
    const std::size_t size = lanes_.count * lanes_.kernel.lane_size;
    const std::size_t chunks = (size + kChunkBytes - 1) / kChunkBytes;
    for (; chunks_done() < chunks; count_chunks()) {
      for (; posted_ < std::min<std::size_t>(chunks, chunks_done() + kWindow); ++posted_) {
        const std::size_t offset = posted_ * kChunkBytes;
        window_[posted_ % kWindow] = comm_.reduce(
            lanes_.operand + offset, gets_result_ ? lanes_.work + offset : nullptr,
            std::min(kChunkBytes, size - offset),
            {lanes_.kernel.fold_for_mpi, lanes_.kernel.lane_size, lanes_.kernel.builtin}, root_,
            lanes_.owner);
      }
      if (!window_[chunks_done() % kWindow].test()) return false;
    }
    return true;
  }

 private:
  Lanes lanes_;
  const mpi::Comm& comm_;
  bool gets_result_;
  std::optional<int> root_;
  std::size_t posted_ = 0;
  std::array<mpi::Pending, kWindow> window_{};
};

}  // namespace

std::unique_ptr<Run> run_native(const Lanes& lanes, const mpi::Comm& comm, Rank root) {
  return std::make_unique<NativeRun>(lanes, comm, root);
}

}  // namespace rmpipp::reduce
