// The ways in which lanes move between ranks: by a plan, by MPI's own algorithm, or by the
// quickest.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "engine/reduce/kernel.h"
#include "engine/reduce/plan.h"

namespace rmpipp::reduce {

// A chunk is folded while it is still in the cache, and while the next ones travel.
constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;
constexpr std::size_t kWindow = 4;

struct Lanes {
  Kernel kernel{};
  std::size_t count = 0;
  const std::byte* operand = nullptr;  // may be `work`
  std::byte* work = nullptr;
  std::byte* scratch = nullptr;
  mpi::Owner owner;  // of those three

  [[nodiscard]] std::size_t scratch_size() const {
    return std::min(count * kernel.lane_size, kWindow * kChunkBytes);
  }
};

class Run {
 public:
  Run() = default;
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  virtual ~Run() = default;

  // Never blocks. True when done.
  virtual bool advance() = 0;
  [[nodiscard]] std::uint64_t chunks_done() const { return chunks_done_; }

 protected:
  void count_chunks(std::uint64_t count = 1) { chunks_done_ += count; }

 private:
  std::uint64_t chunks_done_ = 0;
};

std::unique_ptr<Run> run_plan(Plan plan, const Lanes& lanes, const mpi::Comm& comm);

// `root` is kNoRank for an allreduce.
std::unique_ptr<Run> run_native(const Lanes& lanes, const mpi::Comm& comm, Rank root);

// Starts an allreduce of the first `count` lanes, which overwrites those of the work buffer.
using Begin = std::function<std::unique_ptr<Run>(Algorithm, std::size_t count)>;

// The quickest algorithm on one communicator, for each power of two of bytes. All larger sizes
// share the last, and are tried at that.
using Choices = std::array<std::optional<Algorithm>, 24>;

// Runs the algorithm that is quickest at this size. The first time, it finds out by trials.
std::unique_ptr<Run> run_quickest(Begin begin, const Lanes& lanes, const mpi::Comm& comm,
                                  Choices& choices);

}  // namespace rmpipp::reduce
