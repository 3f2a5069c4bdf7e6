#include "engine/transport/channels.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "engine/clock.h"

namespace rmpipp {
namespace {

constexpr int kFrameTag = 0;
constexpr std::size_t kFragmentSize = std::size_t{32} << 10U;
// Open MPI slows down with many sends under way to a rank that is not listening.
constexpr std::size_t kMostStarted = 32;
// Polling MPI takes a system call, so a rank whose traffic is all in rings does it less often.
constexpr Seconds kMpiQuiet = 1e-3;
constexpr Seconds kBetweenQuietPolls = 20e-6;

}  // namespace

Channels::Channels(MPI_Comm comm, Rank size)
    : comm_(comm), peers_(size), ring_buffer_(kFragmentSize), buffer_(kFragmentSize) {
  std::vector<std::unique_ptr<Rings>> rings = Rings::connect(comm);
  for (Rank rank = 0; rank < size; ++rank) {
    if (rings[rank]) ringed_.push_back(rank);
    peers_[rank].rings = std::move(rings[rank]);
  }
}

Channels::~Channels() {
  if (!mpi::is_running()) return;
  listening_.cancel();
  // A send cannot be cancelled, so its buffer has to stay for good.
  static auto* const abandoned = new std::vector<Bytes>;
  for (const Rank to : sending_) {
    for (Fragment& fragment : peers_[to].outgoing) {
      if (!fragment.pending.active()) continue;
      MPI_Request_free(fragment.pending.slot());
      abandoned->push_back(std::move(fragment.bytes));
    }
  }
}

void Channels::send(Rank to, Serial serial, Stamp stamp, const Message& message,
                    const std::optional<Offer>& offer, const std::vector<Payload>& payloads) {
  Peer& peer = peers_.at(to);
  Bytes bytes = write_frame(peer.sent, stamp, message, offer, payloads);
  if (bytes.size() > kLongestFrame) {
    throw Error("The small parts of one message exceed 1 GiB. Send it in several calls.");
  }
  ++peer.sent;
  const bool was_sending = !peer.outgoing.empty();
  if (bytes.size() <= kFragmentSize) {
    if (!was_sending && peer.rings && peer.rings->write(bytes)) return;
    peer.outgoing.push_back({std::move(bytes), serial, {}});
  } else {
    for (std::size_t start = 0; start < bytes.size(); start += kFragmentSize) {
      const std::byte* first = bytes.data() + start;
      const std::size_t size = std::min(kFragmentSize, bytes.size() - start);
      peer.outgoing.push_back({Bytes(first, first + size), serial, {}});
    }
  }
  if (was_sending) return;
  push(to);
  if (!peer.outgoing.empty()) sending_.push_back(to);
}

bool Channels::push(Rank to) {
  Peer& peer = peers_[to];
  bool moved = false;
  while (peer.rings && !peer.outgoing.empty() && peer.rings->write(peer.outgoing.front().bytes)) {
    moved = moved || peer.outgoing.front().serial != kUnawaited;
    peer.outgoing.pop_front();
  }
  while (!peer.rings && !peer.outgoing.empty()) {
    for (; peer.started < std::min(peer.outgoing.size(), kMostStarted); ++peer.started) {
      Fragment& next = peer.outgoing[peer.started];
      mpi::check(MPI_Isend(next.bytes.data(), static_cast<int>(next.bytes.size()), MPI_BYTE, to,
                           kFrameTag, comm_, next.pending.slot()),
                 "send a message");
    }
    if (!peer.outgoing.front().pending.test()) break;
    moved = moved || peer.outgoing.front().serial != kUnawaited;
    peer.outgoing.pop_front();
    --peer.started;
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

std::optional<Channels::Arrived> Channels::poll_rings() {
  for (std::size_t left = ringed_.size(); left > 0; --left) {
    const Rank from = ringed_[next_ringed_++ % ringed_.size()];
    const std::size_t size = peers_[from].rings->read(ring_buffer_);
    if (size > 0) return Arrived{from, &ring_buffer_, size};
  }
  return std::nullopt;
}

std::optional<Channels::Arrived> Channels::poll_mpi() {
  if (ringed_.size() + 1 == peers_.size()) return std::nullopt;
  const Seconds now = ringed_.empty() ? 0 : monotonic_now();
  if (now - mpi_heard_at_ > kMpiQuiet && now - mpi_polled_at_ < kBetweenQuietPolls) {
    return std::nullopt;
  }
  if (!listening_.active()) {
    mpi::check(MPI_Irecv(buffer_.data(), static_cast<int>(buffer_.size()), MPI_BYTE, MPI_ANY_SOURCE,
                         kFrameTag, comm_, listening_.slot()),
               "listen for messages");
  }
  mpi_polled_at_ = now;
  MPI_Status status;
  if (!listening_.test(&status)) return std::nullopt;
  mpi_heard_at_ = now;
  int size = 0;
  MPI_Get_count(&status, MPI_BYTE, &size);
  return Arrived{status.MPI_SOURCE, &buffer_, static_cast<std::size_t>(size)};
}

std::optional<Frame> Channels::assemble(Peer& peer, const Bytes& buffer, std::size_t size) {
  const Bytes& start = peer.partial.empty() ? buffer : peer.partial;
  const std::size_t known = peer.partial.empty() ? size : peer.partial.size();
  const auto length = Reader(start.data(), known).get<FrameLength>();
  if (length > kLongestFrame) throw Malformed("its length is impossible");
  if (peer.partial.empty() && size >= length) return read_frame(buffer.data(), size);
  peer.partial.insert(peer.partial.end(), buffer.data(), buffer.data() + size);
  if (peer.partial.size() < length && size == kFragmentSize) return std::nullopt;
  const Bytes whole = std::exchange(peer.partial, {});
  return read_frame(whole.data(), whole.size());
}

std::optional<std::pair<Rank, Frame>> Channels::receive() {
  for (;;) {
    std::optional<Arrived> arrived = poll_rings();
    if (!arrived) arrived = poll_mpi();
    if (!arrived) return std::nullopt;
    Peer& peer = peers_.at(arrived->from);
    try {
      std::optional<Frame> frame = assemble(peer, *arrived->buffer, arrived->size);
      if (!frame) continue;
      if (frame->sequence != peer.received) throw Malformed("it is out of sequence");
      ++peer.received;
      return std::pair{arrived->from, std::move(*frame)};
    } catch (const Malformed& damage) {
      peer.partial.clear();
      ++peer.received;
      throw Malformed(damage, arrived->from);
    }
  }
}

void Channels::list_unsent(SerialRange range, std::vector<Rank>& ranks) const {
  const auto is_in_range = [range](const Fragment& sent) { return range.contains(sent.serial); };
  for (const Rank to : sending_) {
    const auto& outgoing = peers_[to].outgoing;
    if (std::any_of(outgoing.rbegin(), outgoing.rend(), is_in_range)) ranks.push_back(to);
  }
}

}  // namespace rmpipp
