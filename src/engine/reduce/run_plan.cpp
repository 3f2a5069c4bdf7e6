#include <array>
#include <utility>

#include "engine/reduce/run.h"
#include "mpi/handles.h"

namespace rmpipp::reduce {
namespace {

class PlanRun final : public Run {
 public:
  PlanRun(Plan plan, const Lanes& lanes, MPI_Comm comm, int tag)
      : plan_(std::move(plan)), lanes_(lanes), comm_(comm), tag_(tag) {}

  bool advance() override {
    for (; step_ < plan_.size(); ++step_, posted_ = retired_ = 0) {
      const Step& step = plan_[step_];
      const std::size_t longest = std::max(step.out.range.size(), step.in.range.size());
      const std::size_t chunks =
          (longest * lanes_.kernel.lane_size + kChunkBytes - 1) / kChunkBytes;
      for (; retired_ < chunks; ++retired_) {
        for (; posted_ < std::min(chunks, retired_ + kWindow); ++posted_) post(step, posted_);
        if (!retire(step.in, retired_)) return false;
      }
    }
    return true;
  }

 private:
  struct Chunk {
    std::size_t offset;
    std::size_t size;  // in bytes, and 0 past the end of the range
  };

  [[nodiscard]] Chunk chunk_of(Range range, std::size_t index) const {
    const std::size_t end = range.end * lanes_.kernel.lane_size;
    const std::size_t offset =
        std::min(end, range.begin * lanes_.kernel.lane_size + index * kChunkBytes);
    return {offset, std::min(kChunkBytes, end - offset)};
  }

  [[nodiscard]] const std::byte* start_of(Buffer buffer) const {
    return buffer == Buffer::operand ? lanes_.operand : lanes_.work;
  }

  // Straight into the work buffer, unless that holds the lanes to fold with.
  [[nodiscard]] std::byte* landing(const Incoming& in, std::size_t index) const {
    if (in.folded && start_of(in.own) == lanes_.work) {
      return lanes_.scratch + (index % kWindow) * kChunkBytes;
    }
    return lanes_.work + chunk_of(in.range, index).offset;
  }

  void post(const Step& step, std::size_t index) {
    auto& [receive, send] = window_[index % kWindow];
    if (const Chunk chunk = chunk_of(step.in.range, index); chunk.size > 0) {
      mpi::check(MPI_Irecv(landing(step.in, index), static_cast<int>(chunk.size), MPI_BYTE,
                           step.in.from, tag_, comm_, receive.slot()),
                 "receive part of a reduction");
    }
    if (const Chunk chunk = chunk_of(step.out.range, index); chunk.size > 0) {
      mpi::check(MPI_Isend(start_of(step.out.source) + chunk.offset, static_cast<int>(chunk.size),
                           MPI_BYTE, step.out.to, tag_, comm_, send.slot()),
                 "send part of a reduction");
    }
  }

  // The fold waits for the send too, since it may overwrite the very lanes that are being sent.
  bool retire(const Incoming& in, std::size_t index) {
    auto& [receive, send] = window_[index % kWindow];
    if (!receive.test() || !send.test()) return false;
    if (const Chunk chunk = chunk_of(in.range, index); in.folded && chunk.size > 0) {
      lanes_.kernel.fold(start_of(in.own) + chunk.offset, landing(in, index),
                         lanes_.work + chunk.offset, chunk.size / lanes_.kernel.lane_size);
    }
    count_chunks();
    return true;
  }

  Plan plan_;
  Lanes lanes_;
  MPI_Comm comm_;
  int tag_;
  std::size_t step_ = 0;
  std::size_t posted_ = 0;
  std::size_t retired_ = 0;
  std::array<std::array<mpi::Pending, 2>, kWindow> window_{};
};

}  // namespace

std::unique_ptr<Run> run_plan(Plan plan, const Lanes& lanes, MPI_Comm comm, int tag) {
  return std::make_unique<PlanRun>(std::move(plan), lanes, comm, tag);
}

}  // namespace rmpipp::reduce
