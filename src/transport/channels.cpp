#include "transport/channels.h"

#include <algorithm>

#include "mpi/quirks.h"

namespace rmpipp {
namespace {

constexpr int kFrameTag = 0;
constexpr std::size_t kFragmentSize = std::size_t{32} << 10U;
// Within a host, Open MPI sends up to 4 KiB at once. More takes a handshake and a system call.
constexpr std::size_t kNearFragmentSize = 4000;
// Open MPI slows down with many sends under way to a rank that is not listening.
constexpr std::size_t kMostUnderWay = 32;
// Polling MPI takes a system call, so a rank whose traffic is all in rings does it less often.
constexpr Seconds kMpiQuiet = 1e-3;
constexpr Seconds kBetweenQuietPolls = 20e-6;
constexpr Seconds kJustNow = 2e-6;
constexpr Seconds kBetweenSignsOfLife = 0.25;

}  // namespace

Channels::Channels(const mpi::Comm& comm, const std::vector<HostId>& hosts,
                   std::vector<SharedRing> rings, const ActiveClock& clock, Neighbourhood near)
    : comm_(comm),
      clock_(clock),
      near_(std::move(near)),
      rings_(std::move(rings)),
      peers_(comm.size()),
      buffer_(allocate_part(Element::bytes, kFragmentSize)) {
  for (std::size_t rank = 0; rank < peers_.size(); ++rank) {
    const bool is_near = hosts[rank] == hosts[comm.rank()];
    peers_[rank].fragment_size = is_near ? kNearFragmentSize : kFragmentSize;
  }
  for (const SharedRing& shared : rings_) peers_[shared.peer].ring = shared.ring;
  for (const auto& [rank, step] : near_.doorsteps) peers_[rank].doorbell = step.bell();
}

void Channels::send(Rank to, Serial serial, Frame& frame) {
  Peer& peer = peers_.at(to);
  frame.sequence = peer.sent;
  if (written_.use_count() != 1) written_ = std::make_shared<Bytes>();
  *written_ = write_frame(frame, std::move(*written_));
  ++peer.sent;
  peer.spoke_at = clock_.now();
  const bool was_sending = !peer.outgoing.empty();
  if (was_sending || !send_at_once(to, serial)) {
    peer.outgoing.push_back({std::move(written_), serial});
    if (!was_sending) push(to);
  }
  if (!was_sending && !peer.outgoing.empty()) sending_.push_back(to);
}

// Most frames leave in one piece, and never stand in a queue. False if this one cannot.
bool Channels::send_at_once(Rank to, Serial serial) {
  Peer& peer = peers_[to];
  const std::size_t size = written_->size();
  if (size > (peer.ring ? peer.ring->writable() : peer.fragment_size)) return false;
  if (peer.ring) {
    peer.ring->write(written_->data(), size);
    peer.ring->publish_writes();
    peer.wake();
    return true;
  }
  mpi::Pending pending = hand_to_mpi(to, written_, 0, size);
  if (pending.test()) return true;
  peer.outgoing.push_back({std::move(written_), serial, size});
  peer.under_way.push_back({std::move(pending), true});
  return true;
}

mpi::Pending Channels::hand_to_mpi(Rank to, std::shared_ptr<const Bytes> bytes, std::size_t offset,
                                   std::size_t size) {
  const Peer& peer = peers_[to];
  const std::byte* const first = bytes->data() + offset;
  if (peer.doorbell != nullptr) peer.doorbell->announce();
  mpi::Pending pending = comm_.send(first, size, to, kFrameTag, std::move(bytes));
  peer.wake();
  return pending;
}

void Channels::tell(Rank to, Message message) {
  Frame frame{0, {}, std::move(message), {}, {}};
  send(to, kUnawaited, frame);
}

void Channels::show_life(Rank to) {
  const Peer& peer = peers_[to];
  if (clock_.now() - peer.spoke_at >= kBetweenSignsOfLife && peer.outgoing.empty()) {
    tell(to, Receipt{});
  }
}

bool Channels::push(Rank to) {
  Peer& peer = peers_[to];
  if (!peer.ring) return push_through_mpi(to);
  bool moved = false;
  while (!peer.outgoing.empty() && peer.ring->writable() > 0) {
    auto& [bytes, serial, handed] = peer.outgoing.front();
    handed += peer.ring->write(bytes->data() + handed, bytes->size() - handed);
    moved = moved || serial != kUnawaited;
    if (handed == bytes->size()) peer.outgoing.pop_front();
  }
  if (peer.ring->publish_writes()) peer.wake();
  return moved;
}

bool Channels::push_through_mpi(Rank to) {
  Peer& peer = peers_[to];
  bool moved = false;
  for (auto next = peer.outgoing.begin(); !peer.outgoing.empty();) {
    while (next != peer.outgoing.end() && peer.under_way.size() < kMostUnderWay) {
      auto& [bytes, serial, handed] = *next;
      if (const std::size_t size = std::min(peer.fragment_size, bytes->size() - handed); size > 0) {
        peer.under_way.push_back(
            {hand_to_mpi(to, bytes, handed, size), handed + size == bytes->size()});
        handed += size;
      }
      if (handed == bytes->size()) ++next;
    }
    if (!peer.under_way.front().pending.test()) break;
    moved = moved || peer.outgoing.front().serial != kUnawaited;
    if (peer.under_way.front().is_last) {
      if (next == peer.outgoing.begin()) ++next;
      peer.outgoing.pop_front();
    }
    peer.under_way.pop_front();
  }
  return moved;
}

bool Channels::advance() {
  bool moved = false;
  for (const Rank to : sending_) moved = push(to) || moved;
  const auto is_drained = [this](Rank to) { return peers_[to].outgoing.empty(); };
  sending_.erase(std::remove_if(sending_.begin(), sending_.end(), is_drained), sending_.end());
  return moved;
}

// Gives the sender of a fragment that is now in the buffer.
std::optional<Rank> Channels::poll_mpi() {
  if (rings_.size() + 1 == peers_.size()) return std::nullopt;
  const Seconds now = clock_.now();
  if (!rings_.empty() && now - mpi_heard_at_ > kMpiQuiet &&
      now - mpi_polled_at_ < kBetweenQuietPolls) {
    return std::nullopt;
  }
  // On a crowded host, a poll in vain makes Open MPI give the CPU away.
  if (near_.is_crowded && near_.is_whole_job && !doorbell_.expects_message() &&
      now - mpi_polled_at_ < kMpiQuiet) {
    return std::nullopt;
  }
  mpi_polled_at_ = now;
  if (!listening_.active()) {
    const std::optional<int> source = mpi::source_to_await(comm_, kFrameTag);
    if (!source) return std::nullopt;
    listening_ = comm_.receive(buffer_.data, buffer_.size, *source, kFrameTag, buffer_.storage);
  }
  if (!listening_.test()) return std::nullopt;
  mpi_heard_at_ = now;
  if (peers_.at(listening_.source()).doorbell != nullptr) doorbell_.note_arrival();
  return listening_.source();
}

// From the ring, or with the fragment that poll_mpi() has found. Nothing until the frame is whole.
void Channels::read_next(Rank from, std::optional<Received>& received) {
  Peer& peer = peers_.at(from);
  note_life(from);
  try {
    if (!peer.ring && peer.incoming.is_whole_frame(buffer_.data, listening_.size())) {
      received.emplace(from, buffer_.data, listening_.size());
    } else {
      const bool is_whole = peer.ring ? peer.incoming.take_from(*peer.ring)
                                      : peer.incoming.append(buffer_.data, listening_.size());
      if (peer.ring) peer.ring->publish_reads();
      if (!is_whole) return;
      received.emplace(from, peer.incoming.bytes().data(), peer.incoming.bytes().size());
    }
    if (received->frame.sequence != peer.received) throw Malformed("it is out of sequence");
    peer.incoming.clear();
    ++peer.received;
  } catch (const Malformed& damage) {
    peer.incoming.clear();
    ++peer.received;
    throw Malformed(damage, from);
  }
}

std::optional<Channels::Received> Channels::receive() {
  std::optional<Received> received;
  for (std::size_t left = rings_.size(); left > 0 && !received; --left) {
    const Rank from = rings_[next_ring_++ % rings_.size()].peer;
    if (peers_[from].ring->ready(false)) read_next(from, received);
  }
  while (!received) {
    const std::optional<Rank> from = poll_mpi();
    if (!from) break;
    read_next(*from, received);
  }
  may_have_more_ = clock_.now() - empty_at_ > kJustNow;
  empty_at_ = received ? -kForever : clock_.now();
  return received;
}

void Channels::list_unsent(SerialRange range, std::vector<Rank>& ranks) const {
  const auto is_before_end = [range](const Outgoing& frame) {
    return frame.serial != kUnawaited && frame.serial < range.end;
  };
  for (const Rank to : sending_) {
    const auto& outgoing = peers_[to].outgoing;
    if (std::find_if(outgoing.begin(), outgoing.end(), is_before_end) == outgoing.end()) continue;
    const auto latest = std::find_if(outgoing.rbegin(), outgoing.rend(), is_before_end);
    if (range.contains(latest->serial)) ranks.push_back(to);
  }
}

}  // namespace rmpipp
