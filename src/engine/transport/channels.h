// Whole frames between the ranks of one MPI communicator, in order and without ever blocking.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "engine/transport/frame.h"
#include "engine/transport/rings.h"
#include "mpi/handles.h"

namespace rmpipp {

// Numbers what a rank sends, so that a request can wait for its own sends alone.
using Serial = std::uint64_t;
constexpr Serial kUnawaited = 0;

struct SerialRange {
  Serial first = 0;
  Serial end = 0;
  [[nodiscard]] bool contains(Serial serial) const { return serial >= first && serial < end; }
};

class Channels {
 public:
  // All ranks of `comm` make theirs together.
  Channels(MPI_Comm comm, Rank size);
  Channels(const Channels&) = delete;
  Channels& operator=(const Channels&) = delete;
  ~Channels();

  void send(Rank to, Serial serial, Stamp stamp, const Message& message,
            const std::optional<Offer>& offer = {}, const std::vector<Payload>& payloads = {});
  // The next frame and its sender. A damaged frame is dropped with an Error.
  std::optional<std::pair<Rank, Frame>> receive();
  // True if a send that somebody may wait for has completed.
  bool advance();

  // Adds the ranks that MPI has not yet taken a frame of `range` for.
  void list_unsent(SerialRange range, std::vector<Rank>& ranks) const;
  [[nodiscard]] std::size_t backlog(Rank to) const { return peers_.at(to).outgoing.size(); }

 private:
  struct Fragment {
    Bytes bytes;
    Serial serial = kUnawaited;
    mpi::Pending pending;
  };
  struct Peer {
    std::deque<Fragment> outgoing;
    std::size_t started = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    Bytes partial;
    std::unique_ptr<Rings> rings;  // used in place of MPI
  };

  // A fragment that lies at the start of a buffer.
  struct Arrived {
    Rank from;
    const Bytes* buffer;
    std::size_t size;
  };

  std::optional<Arrived> poll_rings();
  std::optional<Arrived> poll_mpi();
  bool push(Rank to);
  std::optional<Frame> assemble(Peer& peer, const Bytes& buffer, std::size_t size);

  MPI_Comm comm_;
  std::vector<Peer> peers_;
  std::vector<Rank> sending_;
  std::vector<Rank> ringed_;
  std::size_t next_ringed_ = 0;
  Bytes ring_buffer_;
  Seconds mpi_polled_at_ = 0;
  Seconds mpi_heard_at_ = 0;
  Bytes buffer_;
  mpi::Pending listening_;
};

}  // namespace rmpipp
