#include "transport/frame.h"

#include <array>
#include <cstring>

namespace rmpipp {
namespace {

using Checksum = std::uint64_t;
constexpr std::size_t kSealed = sizeof(FrameLength) + sizeof(Checksum);

// Each step can be undone, so damage to any one word shows. Four words are under way at a time,
// which makes it as quick as a copy.
Checksum checksum_of(const std::byte* frame, std::size_t size) {
  using Words = std::array<std::uint64_t, 4>;
  const auto mix = [](std::uint64_t sum, std::uint64_t word) {
    sum = (sum ^ word) * 0x9E3779B97F4A7C15ULL;
    return sum ^ (sum >> 32U);
  };
  Words sums{1, 2, 3, 4};
  const auto add = [&](const std::byte* bytes) {
    Words words;
    std::memcpy(words.data(), bytes, sizeof words);
    sums = {mix(sums[0], words[0]), mix(sums[1], words[1]), mix(sums[2], words[2]),
            mix(sums[3], words[3])};
  };
  std::size_t done = kSealed;
  for (; done + sizeof(Words) <= size; done += sizeof(Words)) add(frame + done);
  std::array<std::byte, sizeof(Words)> rest{};
  std::memcpy(rest.data(), frame + done, size - done);
  add(rest.data());
  return mix(mix(mix(mix(size, sums[0]), sums[1]), sums[2]), sums[3]);
}

}  // namespace

Bytes write_frame(const Frame& frame, Bytes spare) {
  Writer writer = begin_frame(std::move(spare));
  writer.put(Checksum{});
  writer.put(frame.sequence);
  writer.put(frame.stamp);
  writer.put(frame.message);
  writer.put(frame.offer);
  Bytes bytes = end_frame(std::move(writer), frame.contents.payloads, frame.contents.location);
  seal_frame(bytes);
  return bytes;
}

void seal_frame(Bytes& frame) {
  const Checksum checksum = checksum_of(frame.data(), frame.size());
  std::memcpy(frame.data() + sizeof(FrameLength), &checksum, sizeof checksum);
}

Frame read_frame(const std::byte* data, std::size_t size) {
  static const Allocator on_heap = allocate_part;
  Reader reader(data, size);
  if (reader.get<FrameLength>() != size) throw Malformed("its length is wrong");
  if (reader.get<Checksum>() != checksum_of(data, size)) throw Malformed("its checksum is wrong");
  Frame frame;
  reader.get(frame.sequence);
  reader.get(frame.stamp);
  reader.get(frame.message);
  reader.get(frame.offer);
  frame.contents = read_contents(reader, on_heap);
  if (frame.offer.has_value() != frame.contents.location.has_value() ||
      (frame.offer && (frame.offer->chunk_size == 0 || frame.offer->chunk_size > kLargestChunk))) {
    throw Malformed("its offer is impossible");
  }
  return frame;
}

}  // namespace rmpipp
