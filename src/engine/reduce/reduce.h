// Reductions with R's rules for NA, NaN and integer overflow. All ranks get the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/reduce/run.h"

namespace rmpipp {

// Reduces small operands in the order in which they are added.
class RunningTotal {
 public:
  RunningTotal(const Fingerprint& fingerprint, const Payload& operand, Rank rank);

  void add(const Payload& operand, Rank rank);
  // Adds another total.
  void add(const Payload& lanes);
  Payload take_lanes();
  Payload take_result();

 private:
  void fold(const std::byte* lanes);

  Format type_;
  reduce::Kernel kernel_;
  std::size_t count_;
  Part lanes_;  // with room behind them to widen an operand
};

// One rank's part in a reduce or allreduce. Once started it must run to its end, before the next
// one starts on the same communicator.
class Reducer {
 public:
  // Takes all the memory that it will need, so that no rank can fail after the agreement.
  Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, std::vector<HostId> hosts,
          const Allocator& allocate);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer() = default;

  // True if MPI is to reduce, and its own operation gives R's answer as far as this operand goes.
  [[nodiscard]] bool is_ordinary() const;
  void start(const mpi::Comm& comm, reduce::Choices& choices, bool all_are_ordinary);
  // Never blocks. True when done.
  bool advance() { return run_->advance(); }
  // Grows whenever data has moved, so that the caller knows not to sleep.
  [[nodiscard]] std::uint64_t progress() const { return run_ ? run_->chunks_done() : 0; }
  // Empty off the root of a reduce.
  Payload result();

 private:
  struct Buffers {
    Part operand;
    Part result;
    Part work;
    Part scratch;
  };

  [[nodiscard]] bool ring_beats_mpi(std::size_t count) const;
  [[nodiscard]] std::unique_ptr<reduce::Run> begin(const mpi::Comm& comm, Algorithm algorithm,
                                                   std::size_t count) const;

  Format type_;
  Algorithm chosen_;
  Rank root_;  // of a reduce
  Rank rank_;
  std::vector<HostId> hosts_;
  bool gets_result_;
  std::shared_ptr<Buffers> buffers_ = std::make_shared<Buffers>();
  reduce::Lanes lanes_;
  std::unique_ptr<reduce::Run> run_;
};

}  // namespace rmpipp
