// A message as bytes: its length, a checksum, its sequence number, the message, and its payloads'
// layout. Small parts lie in the frame. Large ones are offered, and the receiver fetches them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/transport/message.h"

namespace rmpipp {

struct Offer {
  std::uint64_t id = 0;
  std::uint64_t chunk_size = 0;
  Rank provider = 0;             // the origin, or a receiver that passes the parts on
  std::uint32_t dependents = 0;  // receivers whose provider is this receiver
  bool share = false;            // land in memory that the host's other ranks can map
  Location location;             // at the origin
  RMPIPP_FIELDS(id, chunk_size, provider, dependents, share, location)
};

struct Frame {
  std::uint64_t sequence = 0;
  Stamp stamp;
  Message message;
  std::optional<Offer> offer;
  std::vector<Payload> payloads;  // an offered part has a size and no storage
};

// A frame's first bytes are its whole length.
using FrameLength = std::uint64_t;
constexpr FrameLength kLongestFrame = FrameLength{1} << 30U;
constexpr std::uint64_t kLargestPart = std::uint64_t{1} << 46U;
constexpr std::uint64_t kLargestChunk = std::uint64_t{1} << 30U;

// The parts that a frame with an offer leaves out; none if the payloads are small enough to go
// without one.
std::vector<Part> parts_to_offer(const std::vector<Payload>& payloads);

Bytes write_frame(std::uint64_t sequence, Stamp stamp, const Message& message,
                  const std::optional<Offer>& offer, const std::vector<Payload>& payloads);

// Fills in the length and the checksum, for which `frame` must have room.
void seal_frame(Bytes& frame);

// Throws Malformed. It allocates no more than a small multiple of `size`.
Frame read_frame(const std::byte* data, std::size_t size);

// RMPIPP_CHUNK_SIZE shrinks it, so that tests reach the paths for large data cheaply.
std::size_t chunk_size();

}  // namespace rmpipp
