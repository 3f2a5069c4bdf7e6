// Plain MPI, for communicators that may hold C programs: built-in types and operations, no frames
// and no agreement. On an intercommunicator, peers and roots are ranks of the remote group.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <vector>

#include "engine/reduce/reduce.h"
#include "engine/request.h"

namespace rmpipp {

class PlainTransfer {
 public:
  static std::unique_ptr<PlainTransfer> send(MPI_Comm comm, const Send& send, Payload payload);
  // Any message arrives as Format::raw. One that does not fit sets `problem` and stays unread.
  static std::unique_ptr<PlainTransfer> receive(MPI_Comm comm, const Receive& receive,
                                                const Allocate& allocate);

  PlainTransfer() = default;
  PlainTransfer(const PlainTransfer&) = delete;
  PlainTransfer& operator=(const PlainTransfer&) = delete;
  virtual ~PlainTransfer() = default;

  // Never blocks. True when done.
  virtual bool advance() = 0;
  // True if this is a receive that has found its message.
  [[nodiscard]] virtual bool is_matched() const { return false; }
  // What came of it, once it is done.
  virtual Item item() = 0;
  // True if this was a receive without a message; it is then done.
  virtual bool cancel() = 0;
};

// Never blocks.
std::optional<Item> plain_probe(MPI_Comm comm, const Probe& probe);

// Blocks. Takes and gives what request.h says of Collect.
std::vector<Item> plain_collective(MPI_Comm comm, const Fingerprint& fingerprint,
                                   const std::vector<Payload>& payloads, const Allocate& allocate);

}  // namespace rmpipp
