// Whole frames between the ranks of one MPI communicator, in order and without ever blocking.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "mpi/comm.h"
#include "os/clock.h"
#include "transport/frame.h"
#include "transport/greeting.h"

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
  Channels(const mpi::Comm& comm, const std::vector<HostId>& hosts, std::vector<SharedRing> rings,
           const ActiveClock& clock, Neighbourhood near = {});

  // Gives the frame its sequence number.
  void send(Rank to, Serial serial, Frame& frame);
  // For the transport's own messages.
  void tell(Rank to, Message message);
  // The next frame and its sender. A damaged frame is dropped with an Error.
  struct Received {
    Received(Rank sender, const std::byte* data, std::size_t size)
        : from(sender), frame(read_frame(data, size)) {}
    Rank from;
    Frame frame;
  };
  std::optional<Received> receive();
  // False if the last frame came right after a poll that found nothing. Looking for another would
  // then only delay it.
  [[nodiscard]] bool may_have_more() const { return may_have_more_; }
  // True if a send that somebody may wait for has completed.
  bool advance();
  // False if the doorbell rings for all that can happen here.
  [[nodiscard]] bool needs_polling() const { return !near_.is_whole_job || !sending_.empty(); }
  [[nodiscard]] const Neighbourhood& near() const { return near_; }

  // Adds the ranks for which a frame of `range` has not left yet.
  void list_unsent(SerialRange range, std::vector<Rank>& ranks) const;
  [[nodiscard]] std::size_t backlog(Rank to) const { return peers_.at(to).outgoing.size(); }

  // On a slow link, a query waits behind the data. So a rank that takes in data says so by itself.
  void show_life(Rank to);
  void note_life(Rank of) { peers_[of].heard_at = clock_.now(); }
  [[nodiscard]] Seconds heard_at(Rank of) const { return peers_.at(of).heard_at; }

 private:
  struct Outgoing {
    std::shared_ptr<const Bytes> bytes;
    Serial serial = kUnawaited;
    std::size_t handed = 0;  // bytes that the ring or MPI has
  };
  struct Fragment {
    mpi::Pending pending;
    bool is_last = false;
  };
  struct Peer {
    std::list<Outgoing> outgoing;
    std::list<Fragment> under_way;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    Seconds spoke_at = 0;
    Seconds heard_at = 0;
    std::size_t fragment_size = 0;
    FrameBuffer incoming;
    std::optional<Ring> ring;  // used in place of MPI
    Doorbell* doorbell = nullptr;

    void wake() const {
      if (doorbell != nullptr) doorbell->ring();
    }
  };

  bool send_at_once(Rank to, Serial serial);
  mpi::Pending hand_to_mpi(Rank to, std::shared_ptr<const Bytes> bytes, std::size_t offset,
                           std::size_t size);
  bool push(Rank to);
  bool push_through_mpi(Rank to);
  std::optional<Rank> poll_mpi();
  void read_next(Rank from, std::optional<Received>& received);

  const mpi::Comm& comm_;
  const ActiveClock& clock_;
  Doorbell& doorbell_ = own_doorbell();
  Neighbourhood near_;
  std::vector<SharedRing> rings_;
  std::size_t next_ring_ = 0;
  std::vector<Peer> peers_;
  std::vector<Rank> sending_;
  Seconds mpi_polled_at_ = 0;
  Seconds mpi_heard_at_ = 0;
  Seconds empty_at_ = -kForever;  // of the last poll, if it found nothing
  bool may_have_more_ = true;
  std::shared_ptr<Bytes> written_;  // the last frame, whose memory the next one uses if it is free
  Part buffer_;
  mpi::Pending listening_;
};

}  // namespace rmpipp
