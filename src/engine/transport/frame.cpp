#include "engine/transport/frame.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string_view>

namespace rmpipp {
namespace {

struct Seal {
  FrameLength length = 0;
  std::uint64_t checksum = 0;
  RMPIPP_FIELDS(length, checksum)
};

Seal seal_of(const std::byte* frame, std::size_t size) {
  const std::string_view rest(reinterpret_cast<const char*>(frame + sizeof(Seal)),
                              size - sizeof(Seal));
  return {size, std::hash<std::string_view>{}(rest)};
}

std::size_t most_without_offer() { return std::min<std::size_t>(chunk_size(), 30U << 10U); }

bool is_offered(const Part& part) { return part.size > most_without_offer() / 16; }

Part read_part(Reader& reader) {
  const auto element = reader.get<Element>();
  const auto size = reader.get<std::uint64_t>();
  if (size > kLargestPart || size % size_of(element) != 0) throw Malformed("a size is impossible");
  if (!reader.get<bool>()) return copy_to_part(element, reader.take(size), size);
  return {element, nullptr, size, nullptr};
}

void check_offer(const std::optional<Offer>& offer, std::size_t offered) {
  if (offered != (offer ? offer->location.addresses.size() : 0) || (offer && offered == 0)) {
    throw Malformed("its parts and its offer differ");
  }
  if (offer && (offer->chunk_size == 0 || offer->chunk_size > kLargestChunk)) {
    throw Malformed("its chunk size is impossible");
  }
}

}  // namespace

std::size_t chunk_size() {
  static const std::size_t size = [] {
    const char* text = std::getenv("RMPIPP_CHUNK_SIZE");
    const std::uint64_t wanted = text == nullptr ? 0 : std::strtoull(text, nullptr, 10);
    return wanted == 0 ? std::uint64_t{1} << 20U : std::min(wanted, kLargestChunk);
  }();
  return size;
}

std::vector<Part> parts_to_offer(const std::vector<Payload>& payloads) {
  std::size_t total = 0;
  for (const Payload& payload : payloads) total += payload.size();
  std::vector<Part> parts;
  if (total <= most_without_offer()) return parts;
  for (const Payload& payload : payloads) {
    std::copy_if(payload.parts.begin(), payload.parts.end(), std::back_inserter(parts), is_offered);
  }
  return parts;
}

Bytes write_frame(std::uint64_t sequence, Stamp stamp, const Message& message,
                  const std::optional<Offer>& offer, const std::vector<Payload>& payloads) {
  Writer writer;
  writer.put(Seal{});
  writer.put(sequence);
  writer.put(stamp);
  writer.put(message);
  writer.put(offer);
  writer.put(std::uint64_t{payloads.size()});
  for (const Payload& payload : payloads) {
    writer.put(payload.format);
    writer.put(std::uint64_t{payload.parts.size()});
    for (const Part& part : payload.parts) {
      const bool offered = offer && is_offered(part);
      writer.put(part.element);
      writer.put(std::uint64_t{part.size});
      writer.put(offered);
      if (!offered) writer.append(part.data, part.size);
    }
  }
  seal_frame(writer.bytes());
  return std::move(writer.bytes());
}

void seal_frame(Bytes& frame) {
  const Seal seal = seal_of(frame.data(), frame.size());
  std::memcpy(frame.data(), &seal, sizeof seal);
}

Frame read_frame(const std::byte* data, std::size_t size) {
  Reader reader(data, size);
  const auto seal = reader.get<Seal>();
  if (seal.length != size) throw Malformed("its length is wrong");
  if (seal.checksum != seal_of(data, size).checksum) throw Malformed("its checksum is wrong");
  Frame frame;
  reader.get(frame.sequence);
  reader.get(frame.stamp);
  reader.get(frame.message);
  reader.get(frame.offer);
  std::size_t offered = 0;
  for (auto payloads = reader.get<std::uint64_t>(); payloads > 0; --payloads) {
    Payload& payload = frame.payloads.emplace_back();
    reader.get(payload.format);
    for (auto parts = reader.get<std::uint64_t>(); parts > 0; --parts) {
      if (!payload.parts.emplace_back(read_part(reader)).storage) ++offered;
    }
  }
  if (reader.left() != 0) throw Malformed("it goes on after its end");
  check_offer(frame.offer, offered);
  return frame;
}

}  // namespace rmpipp
