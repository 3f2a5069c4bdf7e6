#include "transport/layout.h"

#include <algorithm>
#include <cstring>

namespace rmpipp {
namespace {

constexpr std::uint64_t kLargestPart = std::uint64_t{1} << 46U;
constexpr std::size_t kMostKeptForReuse = std::size_t{128} << 10U;

}  // namespace

Writer begin_frame(Bytes spare) {
  Writer writer(std::move(spare));
  writer.put(FrameLength{});
  return writer;
}

Bytes end_frame(Writer writer, const Payloads& payloads, const std::optional<Location>& location) {
  writer.put(location);
  writer.put(std::uint64_t{payloads.size()});
  for (const Payload& payload : payloads) {
    writer.put(payload.format);
    writer.put(std::uint64_t{payload.parts.size()});
    for (const Part& part : payload.parts) {
      writer.put(part.element);
      writer.put(std::uint64_t{part.size});
      if (!location) writer.append(part.data, part.size);
    }
  }
  const FrameLength length = writer.bytes().size();
  if (length > kLongestFrame) {
    throw Error("The description of one message exceeds 1 GiB. Send the data in several calls.");
  }
  std::memcpy(writer.bytes().data(), &length, sizeof length);
  return std::move(writer.bytes());
}

Contents read_contents(Reader& reader, const Allocator& allocate) {
  Contents contents;
  reader.get(contents.location);
  std::size_t count = 0;
  for (auto payloads = reader.get<std::uint64_t>(); payloads > 0; --payloads) {
    Payload& payload = contents.payloads.emplace_back();
    reader.get(payload.format);
    for (auto parts = reader.get<std::uint64_t>(); parts > 0; --parts, ++count) {
      Part& part = payload.parts.emplace_back();
      reader.get(part.element);
      part.size = reader.get<std::uint64_t>();
      if (part.size > kLargestPart || part.size % size_of(part.element) != 0) {
        throw Malformed("a size is impossible");
      }
      if (contents.location) continue;
      const std::byte* bytes = reader.take(part.size);
      part = allocate(part.element, part.size);
      std::copy_n(bytes, part.size, part.data);
    }
  }
  if (reader.left() != 0) throw Malformed("it goes on after its end");
  if (contents.location && contents.location->addresses.size() != count) {
    throw Malformed("its parts and their location differ");
  }
  return contents;
}

std::vector<Part> parts_of(const Payloads& payloads) {
  std::vector<Part> parts;
  for (const Payload& payload : payloads) {
    parts.insert(parts.end(), payload.parts.begin(), payload.parts.end());
  }
  return parts;
}

std::size_t FrameBuffer::missing() const {
  if (bytes_.size() < sizeof(FrameLength)) return sizeof(FrameLength) - bytes_.size();
  const auto length = Reader(bytes_.data(), bytes_.size()).get<FrameLength>();
  if (length > kLongestFrame || length < bytes_.size()) throw Malformed("its length is impossible");
  return length - bytes_.size();
}

bool FrameBuffer::take_from(Ring& ring) {
  while (const std::size_t wanted = missing()) {
    const std::size_t size = std::min(wanted, ring.readable());
    if (size == 0) return false;
    bytes_.resize(bytes_.size() + size);
    ring.read(bytes_.data() + bytes_.size() - size, size);
  }
  return true;
}

bool FrameBuffer::append(const std::byte* data, std::size_t size) {
  bytes_.insert(bytes_.end(), data, data + size);
  return missing() == 0;
}

void FrameBuffer::clear() {
  bytes_.clear();
  if (bytes_.capacity() > kMostKeptForReuse) bytes_.shrink_to_fit();
}

}  // namespace rmpipp
