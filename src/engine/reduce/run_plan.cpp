#include <array>
#include <utility>

#include "engine/reduce/run.h"

namespace rmpipp::reduce {
namespace {

constexpr int kTag = 1;

class PlanRun final : public Run {
 public:
  PlanRun(Plan plan, const Lanes& lanes, const mpi::Comm& comm)
      : plan_(std::move(plan)), lanes_(lanes), comm_(comm) {}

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

  [[nodiscard]] const std::byte* start_of(Store buffer) const {
    return buffer == Store::operand ? lanes_.operand : lanes_.work;
  }

  // Straight into the work buffer, unless that holds the lanes to fold with.
  [[nodiscard]] std::byte* landing(const Taking& in, std::size_t index) const {
    if (in.folded && start_of(in.own) == lanes_.work) {
      return lanes_.scratch + (index % kWindow) * kChunkBytes;
    }
    return lanes_.work + chunk_of(in.range, index).offset;
  }

  void post(const Step& step, std::size_t index) {
    auto& [receive, send] = window_[index % kWindow];
    if (const Chunk chunk = chunk_of(step.in.range, index); chunk.size > 0) {
      receive =
          comm_.receive(landing(step.in, index), chunk.size, step.in.from, kTag, lanes_.owner);
    }
    if (const Chunk chunk = chunk_of(step.out.range, index); chunk.size > 0) {
      send = comm_.send(start_of(step.out.source) + chunk.offset, chunk.size, step.out.to, kTag,
                        lanes_.owner);
    }
  }

  // The fold waits for the send too, since it may overwrite the very lanes that are being sent.
  bool retire(const Taking& in, std::size_t index) {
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
  const mpi::Comm& comm_;
  std::size_t step_ = 0;
  std::size_t posted_ = 0;
  std::size_t retired_ = 0;
  std::array<std::array<mpi::Pending, 2>, kWindow> window_{};
};

}  // namespace

std::unique_ptr<Run> run_plan(Plan plan, const Lanes& lanes, const mpi::Comm& comm) {
  return std::make_unique<PlanRun>(std::move(plan), lanes, comm);
}

}  // namespace rmpipp::reduce
