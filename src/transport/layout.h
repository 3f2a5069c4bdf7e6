// How anything with payloads is laid out as bytes, between ranks and over the link: its length, a
// head, and the format and parts of each payload. Either all parts follow, or a Location of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "protocol/message.h"
#include "transport/ring.h"

namespace rmpipp {

using FrameLength = std::uint64_t;
constexpr FrameLength kLongestFrame = FrameLength{1} << 30U;

// Leaves room for the length.
Writer begin_frame(Bytes spare = {});
// The parts follow unless there is a `location`. Throws Error beyond kLongestFrame.
Bytes end_frame(Writer writer, const Payloads& payloads, const std::optional<Location>& location);

struct Contents {
  Payloads payloads;  // with a location, the parts have sizes but no storage
  std::optional<Location> location;
};

// Reads all that follows the head. Throws Malformed, and allocates no more than it reads.
Contents read_contents(Reader& reader, const Allocator& allocate);

std::vector<Part> parts_of(const Payloads& payloads);

// Collects the bytes of a frame. It grows only as they arrive, so a damaged length cannot cause a
// large allocation.
class FrameBuffer {
 public:
  // Each is true once the frame is whole.
  bool take_from(Ring& ring);
  bool append(const std::byte* data, std::size_t size);

  // True if these bytes are a frame by themselves, which need not be collected.
  [[nodiscard]] bool is_whole_frame(const std::byte* data, std::size_t size) const {
    return bytes_.empty() && size >= sizeof(FrameLength) &&
           Reader(data, size).get<FrameLength>() == size;
  }

  [[nodiscard]] const Bytes& bytes() const { return bytes_; }
  void clear();

 private:
  [[nodiscard]] std::size_t missing() const;

  Bytes bytes_;
};

}  // namespace rmpipp
