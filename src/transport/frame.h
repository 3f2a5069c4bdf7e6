// A message between ranks as bytes. Small payloads lie in the frame. Others are offered, and the
// receiver fetches them.
#pragma once

#include <cstdint>
#include <optional>

#include "transport/layout.h"

namespace rmpipp {

constexpr std::uint64_t kLargestChunk = std::uint64_t{1} << 30U;

struct Offer {
  std::uint64_t id = 0;
  std::uint64_t chunk_size = 0;
  Rank provider = 0;             // the origin, or a receiver that passes the parts on
  std::uint32_t dependents = 0;  // receivers whose provider is this receiver
  bool share = false;            // land in memory that the host's other ranks can map
  RMPIPP_FIELDS(id, chunk_size, provider, dependents, share)
};

struct Frame {
  std::uint64_t sequence = 0;
  Stamp stamp;
  Message message;
  std::optional<Offer> offer;  // if and only if the contents have a location
  Contents contents;
};

Bytes write_frame(const Frame& frame, Bytes spare = {});
// Throws Malformed.
Frame read_frame(const std::byte* data, std::size_t size);

// Fills in the checksum, which follows the length.
void seal_frame(Bytes& frame);

}  // namespace rmpipp
