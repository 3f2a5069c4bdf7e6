// Reductions with R's rules for NA, NaN and integer overflow. All ranks get the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/reduce/run.h"

namespace rmpipp {

// Reduces the operands of all ranks here, in rank order.
Payload combine(const Fingerprint& fingerprint, const std::vector<Payload>& by_rank);

// One rank's part in a reduce or allreduce. Once started it must run to its end, before the next
// one starts on the same communicator.
class Reducer {
 public:
  // Takes all the memory that it will need, so that no rank can fail after the agreement.
  Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, Rank size,
          const Allocator& allocate);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer() = default;

  void start(const mpi::Comm& comm, std::vector<HostId> hosts, reduce::Choices& choices);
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
  Rank size_;
  bool gets_result_;
  std::shared_ptr<Buffers> buffers_ = std::make_shared<Buffers>();
  reduce::Lanes lanes_;
  std::vector<HostId> hosts_;
  std::unique_ptr<reduce::Run> run_;
};

}  // namespace rmpipp
