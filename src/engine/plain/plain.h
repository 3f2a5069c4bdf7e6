// Plain MPI, for communicators that may hold C programs: built-in types and operations, no frames
// and no agreement. On an intercommunicator, peers and roots are ranks of the remote group.
#pragma once

#include <memory>
#include <optional>

#include "engine/messages/transfer.h"

namespace rmpipp::plain {

// Of the empty message by which a spawned process and its parent say that they use rmpipp.
constexpr Tag kHelloTag = 0x524D50;
// Never blocks.
bool take_hello(const mpi::Comm& comm, Rank from);

std::unique_ptr<Transfer> send(const mpi::Comm& comm, const Send& send, const Payload& payload);
// Any message arrives as Format::raw. One that does not fit sets `problem` and stays unread.
std::unique_ptr<Transfer> receive(const mpi::Comm& comm, const Receive& receive,
                                  Allocator allocate);
std::unique_ptr<Transfer> probe(const mpi::Comm& comm, const Probe& probe);

// Takes and gives what request.h says of Collect.
Items collect(mpi::Permit permit, const mpi::Comm& comm, const Fingerprint& fingerprint,
              const Payloads& payloads, const Allocator& allocate);

}  // namespace rmpipp::plain
