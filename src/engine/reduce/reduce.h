// Reductions with R's rules for NA, NaN and integer overflow. All ranks get the same bits.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/payload.h"
#include "watch/fingerprint.h"

namespace rmpipp {

// Gives uninitialised memory of a size in bytes. Throws std::bad_alloc.
using Allocate = std::function<Part(Element, std::size_t)>;

// Reduces the operands of all ranks here, in rank order.
Payload combine(const Fingerprint& fingerprint, const std::vector<Payload>& by_rank);

// One rank's part in a reduce or allreduce. Once started it must run to its end, before the next
// one starts on the same communicator.
class Reducer {
 public:
  // Takes all the memory that it will need, so that no rank can fail after the agreement.
  Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, Rank size,
          const Allocate& allocate);
  Reducer(Reducer&&) noexcept;
  Reducer& operator=(Reducer&&) noexcept;
  ~Reducer();

  // Ranks with the same number in `host_of_rank` share a host.
  void start(MPI_Comm comm, const std::vector<std::int32_t>& host_of_rank, int tag);
  // Never blocks. True when done.
  bool advance();
  // Grows whenever data has moved, so that the caller knows not to sleep.
  [[nodiscard]] std::uint64_t progress() const;
  // Empty off the root of a reduce.
  Payload result();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rmpipp
