// The giving side of a bulk transfer: parts that this rank holds, or is just receiving, for others.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "transport/channels.h"
#include "transport/landing.h"

namespace rmpipp {

// Chunks under way for one receiver.
constexpr std::size_t kChunkWindow = 4;

class BulkSender {
 public:
  // At the origin.
  void offer(std::vector<Part> parts, std::size_t chunk_size, std::vector<Rank> takers);
  // At a receiver that passes the parts on. Its dependents may ask before it has the offer.
  void relay(const Offer& offer, Serial serial);
  void note_landed(const std::vector<Part>& parts, std::uint64_t landed, bool is_over,
                   bool has_failed);

  void accept(Rank from, const Pull& pull);
  void accept_taken(Rank from);
  // True if data has moved.
  bool advance(TransferKey key, const mpi::Comm& comm, Channels& channels);

  // True while advance() has something to do.
  [[nodiscard]] bool is_asked() const { return !streams_.empty() || !seekers_.empty(); }
  [[nodiscard]] bool is_needed() const {
    return !takers_.empty() || dependents_ != 0 || is_asked() || !is_over_;
  }
  // At the origin: who has not yet said Taken.
  [[nodiscard]] const std::vector<Rank>& takers() const { return takers_; }
  // Of a relay.
  [[nodiscard]] Serial serial() const { return serial_; }

 private:
  struct Stream {
    Rank to;
    Tag tag;
    Cursor cursor;
    std::list<mpi::Pending> window;
  };

  bool copy_loans();
  bool feed(Stream& stream, const mpi::Comm& comm);

  std::vector<Part> parts_;
  std::size_t chunk_size_ = 0;
  std::uint64_t landed_ = 0;  // bytes from the start that can be passed on
  bool is_over_ = false;      // no more will land
  bool has_failed_ = false;   // the parts will never be here; streams get empty chunks
  std::size_t copying_ = 0;   // the parts before this one are no open loans

  Serial serial_ = kUnawaited;
  std::vector<Rank> takers_;
  std::int64_t dependents_ = 0;  // who have not said Taken; negative until the offer is here
  std::vector<Rank> seekers_;    // who wait for the location
  std::list<Stream> streams_;
};

}  // namespace rmpipp
