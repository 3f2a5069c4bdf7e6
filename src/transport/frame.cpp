#include "transport/frame.h"

#include <array>
#include <cstring>

namespace rmpipp {
namespace {

using Checksum = std::uint64_t;
constexpr std::size_t kSealed = sizeof(FrameLength) + sizeof(Checksum);

// Fletcher's two sums, over several columns of words at once, which makes it as quick as a copy.
Checksum checksum_of(const std::byte* frame, std::size_t size) {
  using Pair = std::uint64_t __attribute__((vector_size(16)));
  Pair left{};
  Pair right{};
  Pair left_sums{};
  Pair right_sums{};
  const auto add = [&](const std::byte* bytes) {
    Pair words;
    std::memcpy(&words, bytes, sizeof words);
    left_sums += left += words;
    std::memcpy(&words, bytes + sizeof words, sizeof words);
    right_sums += right += words;
  };
  std::array<std::byte, 2 * sizeof(Pair)> rest{};
  std::size_t done = kSealed;
  for (; done + rest.size() <= size; done += rest.size()) add(frame + done);
  std::memcpy(rest.data(), frame + done, size - done);
  add(rest.data());
  Checksum sum = size;
  for (const Pair& pair : {left, right, left_sums, right_sums}) {
    for (const int i : {0, 1}) {
      sum = (sum ^ pair[i]) * 0x9E3779B97F4A7C15ULL;
      sum ^= sum >> 32U;
    }
  }
  return sum;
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
