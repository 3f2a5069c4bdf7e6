// Parts on their way from another process into this one, and the choice of their path.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "protocol/message.h"

namespace rmpipp {

// For the process that is to take `parts`.
Location location_of(const std::vector<Part>& parts);

// Walks through parts in pieces.
struct Cursor {
  std::size_t part = 0;
  std::size_t offset = 0;
  std::uint64_t passed = 0;  // bytes in all

  [[nodiscard]] bool at_end(const std::vector<Part>& parts) const { return part >= parts.size(); }
  [[nodiscard]] std::byte* data(const std::vector<Part>& parts) const {
    return parts[part].data + offset;
  }
  [[nodiscard]] std::size_t next_size(const std::vector<Part>& parts,
                                      std::size_t most = SIZE_MAX) const {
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

// In order of preference.
enum class BulkPath : std::uint8_t {
  map,    // the sender's shared memory; nothing is left to do
  read,   // the sender's memory, by read_some()
  stream  // the sender has to send the bytes
};

enum class Sharing : std::uint8_t {
  none,
  host,  // in one copy for the host's ranks
  view   // in copy-on-write views, if the sender has them in shared memory
};

class Landing {
 public:
  // The parts of `payloads` have sizes but no storage.
  Landing(Payloads payloads, Sharing sharing);

  // Makes room for the parts, unless it can map them. `location` is null if that is on another
  // host. Throws std::bad_alloc, and whatever `allocate` does.
  BulkPath choose(const Location* location, const Allocator& allocate);
  // Reads a few milliseconds' worth. False if the sender has gone out of reach.
  bool read_some();
  // Backs a piece that is about to be streamed. False if memory ran out.
  bool reserve(std::byte* piece, std::size_t size);

  // What has landed. It starts anew with each choice.
  Cursor& landed() { return landed_; }
  [[nodiscard]] bool is_complete() const { return landed_.at_end(parts_); }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  std::vector<Part>& parts() { return parts_; }
  // Without parts, unless `has_landed`.
  Payloads take(bool has_landed);

 private:
  bool map(const Location& location, const Allocator& allocate);
  void make_room(const Allocator& allocate);

  Payloads payloads_;
  std::vector<Part> parts_;
  std::uint64_t size_;
  Sharing sharing_;
  bool has_room_ = false;
  std::shared_ptr<SharedFile> file_;
  Location source_;
  Cursor landed_;
};

}  // namespace rmpipp
