#include "transport/bulk_sender.h"

#include <algorithm>

#include "os/loan.h"

namespace rmpipp {

void BulkSender::offer(std::vector<Part> parts, std::size_t chunk_size, std::vector<Rank> takers) {
  parts_ = std::move(parts);
  chunk_size_ = chunk_size;
  takers_ = std::move(takers);
  landed_ = UINT64_MAX;
  is_over_ = true;
}

void BulkSender::relay(const Offer& offer, Serial serial) {
  chunk_size_ = offer.chunk_size;
  dependents_ += offer.dependents;
  serial_ = serial;
}

void BulkSender::note_landed(const std::vector<Part>& parts, std::uint64_t landed, bool is_over,
                             bool has_failed) {
  if (landed_ == 0 || is_over) parts_ = parts;
  landed_ = is_over ? UINT64_MAX : landed;
  is_over_ = is_over;
  has_failed_ = has_failed;
}

void BulkSender::accept(Rank from, const Pull& pull) {
  pull.tag ? streams_.push_back({from, *pull.tag, {}, {}}) : seekers_.push_back(from);
}

void BulkSender::accept_taken(Rank from) {
  const auto taker = std::find(takers_.begin(), takers_.end(), from);
  if (taker != takers_.end()) {
    takers_.erase(taker);
  } else {
    --dependents_;
  }
}

// True if it had to copy.
bool BulkSender::copy_loans() {
  while (copying_ < parts_.size() && !Loan::is_uncopied(parts_[copying_])) ++copying_;
  if (copying_ == parts_.size() || has_failed_) return false;
  Loan& loan = *Loan::of(parts_[copying_]);
  if (loan.is_open()) loan.copy_some();
  has_failed_ = loan.is_lost();
  return true;
}

bool BulkSender::feed(Stream& stream, const mpi::Comm& comm) {
  bool moved = false;
  for (; !stream.window.empty() && stream.window.front().test(); moved = true) {
    stream.window.pop_front();
  }
  Cursor& cursor = stream.cursor;
  for (; stream.window.size() < kChunkWindow && !cursor.at_end(parts_); moved = true) {
    const Part& part = parts_[cursor.part];
    const std::size_t size = cursor.next_size(parts_, chunk_size_);
    const Loan* loan = Loan::of(part);
    const bool is_at_hand = cursor.passed + size <= landed_ &&
                            (loan == nullptr || cursor.offset + size <= loan->copied());
    if (!has_failed_ && !is_at_hand) break;
    stream.window.push_back(
        has_failed_ ? comm.send(nullptr, 0, stream.to, stream.tag, nullptr)
                    : comm.send(cursor.data(parts_), size, stream.to, stream.tag, part.storage));
    cursor.skip(parts_, size);
  }
  return moved;
}

bool BulkSender::advance(TransferKey key, const mpi::Comm& comm, Channels& channels) {
  if (parts_.empty() || !is_asked()) return false;
  bool moved = is_over_ && copy_loans();
  for (Stream& stream : streams_) moved = feed(stream, comm) || moved;
  streams_.remove_if([this](const Stream& stream) {
    return stream.window.empty() && stream.cursor.at_end(parts_);
  });
  // A location is given once it is this process's own memory, or never will be.
  if (!seekers_.empty() && (has_failed_ || (is_over_ && copying_ == parts_.size()))) {
    const Located answer{key, has_failed_ ? std::nullopt : std::optional(location_of(parts_))};
    for (const Rank seeker : std::exchange(seekers_, {})) channels.tell(seeker, answer);
  }
  return moved;
}

}  // namespace rmpipp
