#include <array>

#include "engine/reduce/run.h"
#include "mpi/handles.h"

namespace rmpipp::reduce {
namespace {

// Only the size matters, since the operation is ours.
MPI_Datatype carrier_of(std::size_t lane_size) {
  if (lane_size == sizeof(std::int32_t)) return MPI_INT32_T;
  return lane_size == sizeof(std::int64_t) ? MPI_INT64_T : MPI_C_DOUBLE_COMPLEX;
}

// One collective a chunk. That keeps counts within an int and MPI's own buffers small, and lets
// the levels of its tree work at the same time.
class NativeRun final : public Run {
 public:
  NativeRun(const Lanes& lanes, MPI_Comm comm, Rank rank, Rank root)
      : lanes_(lanes), comm_(comm), root_(root), gets_result_(root == kNoRank || root == rank) {
    mpi::check(MPI_Op_create(lanes.kernel.fold_for_mpi, 1, &operation_), "create a reduction");
  }

  ~NativeRun() override {
    if (mpi::is_running()) MPI_Op_free(&operation_);
  }

  bool advance() override {
    const std::size_t size = lanes_.count * lanes_.kernel.lane_size;
    const std::size_t chunks = (size + kChunkBytes - 1) / kChunkBytes;
    for (; chunks_done() < chunks; count_chunks()) {
      for (; posted_ < std::min<std::size_t>(chunks, chunks_done() + kWindow); ++posted_) {
        const std::size_t offset = posted_ * kChunkBytes;
        post(offset, std::min(kChunkBytes, size - offset), window_[posted_ % kWindow]);
      }
      if (!window_[chunks_done() % kWindow].test()) return false;
    }
    return true;
  }

 private:
  void post(std::size_t offset, std::size_t size, mpi::Pending& request) {
    const bool in_place = gets_result_ && lanes_.operand == lanes_.work;
    const void* from = in_place ? MPI_IN_PLACE : lanes_.operand + offset;
    void* into = gets_result_ ? lanes_.work + offset : nullptr;
    const auto count = static_cast<int>(size / lanes_.kernel.lane_size);
    MPI_Datatype type = carrier_of(lanes_.kernel.lane_size);
    if (root_ == kNoRank) {
      mpi::check(MPI_Iallreduce(from, into, count, type, operation_, comm_, request.slot()),
                 "start an allreduce");
    } else {
      mpi::check(MPI_Ireduce(from, into, count, type, operation_, root_, comm_, request.slot()),
                 "start a reduce");
    }
  }

  Lanes lanes_;
  MPI_Comm comm_;
  Rank root_;
  bool gets_result_;
  MPI_Op operation_ = MPI_OP_NULL;
  std::size_t posted_ = 0;
  std::array<mpi::Pending, kWindow> window_{};
};

}  // namespace

std::unique_ptr<Run> run_native(const Lanes& lanes, MPI_Comm comm, Rank rank, Rank root) {
  return std::make_unique<NativeRun>(lanes, comm, rank, root);
}

}  // namespace rmpipp::reduce
