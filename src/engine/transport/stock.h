// The giving side of a bulk transfer: parts that this rank holds, or is just receiving, for others.
#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <vector>

#include "engine/transport/channels.h"

namespace rmpipp {

// Walks through parts in chunks.
struct Cursor {
  std::size_t part = 0;
  std::size_t offset = 0;
  std::uint64_t passed = 0;  // bytes in all

  [[nodiscard]] bool at_end(const std::vector<Part>& parts) const { return part >= parts.size(); }
  [[nodiscard]] std::size_t next_size(const std::vector<Part>& parts, std::size_t most) const {
    return std::min(most, parts[part].size - offset);
  }
  void skip(const std::vector<Part>& parts, std::size_t size) {
    offset += size;
    passed += size;
    if (offset < parts[part].size) return;
    ++part;
    offset = 0;
  }
};

// Chunks under way for one receiver.
constexpr std::size_t kChunkWindow = 4;

class Stock {
 public:
  std::vector<Part> parts;
  std::size_t chunk = 0;
  std::uint64_t filled = 0;  // bytes from the start that can be passed on
  bool complete = false;
  bool failed = false;  // the parts will never be here; streams get empty chunks

  Serial serial = kUnawaited;
  std::vector<Rank> takers;     // at the origin: those who have not yet said Taken
  std::int64_t dependents = 0;  // elsewhere: how many have not; negative until the offer is here
  std::vector<Rank> seekers;    // who wait for the location

  void add_stream(Rank to, Tag tag) { streams_.push_back({to, tag, {}, {}}); }
  // True if a chunk has gone out.
  bool advance(MPI_Comm comm);
  // True once location() is this process's own memory, or never will be.
  [[nodiscard]] bool is_at_hand() const { return failed || (complete && copying_ == parts.size()); }
  [[nodiscard]] Location location() const;
  [[nodiscard]] bool is_needed() const {
    return !takers.empty() || dependents != 0 || !streams_.empty() || !(complete || failed);
  }

 private:
  struct Stream {
    Rank to;
    Tag tag;
    Cursor cursor;
    std::deque<mpi::Pending> window;
  };

  bool copy_loans();
  bool feed(Stream& stream, MPI_Comm comm);

  std::size_t copying_ = 0;  // the parts before this one are no open loans
  std::list<Stream> streams_;
};

}  // namespace rmpipp
