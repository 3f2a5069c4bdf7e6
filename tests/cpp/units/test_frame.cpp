#include <cstring>
#include <set>

#include "simulator/random.h"
#include "transport/frame.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

// For every kind of message, a frame that holds its payload and one that offers it.
template <std::size_t... kKind>
std::vector<Bytes> sample_frames(std::index_sequence<kKind...> /*kinds*/) {
  const double number = 1;
  const Part skeleton = copy_to_part(Element::bytes, "skeleton", 8);
  const Payload small{Format::tree, {skeleton, copy_to_part(Element::real, &number, 8)}};
  const Payload large{Format::tree, {skeleton, allocate_part(Element::raw, 100000)}};
  const Location location{{}, {4096, 8192}, {}, 0};
  std::vector<Bytes> frames;
  for (const Message& message : {Message(std::in_place_index<kKind>)...}) {
    frames.push_back(write_frame({frames.size(), {}, message, {}, {{small}, {}}}));
    frames.push_back(
        write_frame({frames.size(), {}, message, Offer{7, 1024}, {{large}, location}}));
  }
  return frames;
}

std::vector<Bytes> sample_frames() {
  return sample_frames(std::make_index_sequence<std::variant_size_v<Message>>());
}

// Changes, cuts off or drops bytes at a random place.
Bytes damaged(Bytes bytes, sim::Random& random) {
  const auto at = bytes.begin() + random.between(0, static_cast<int>(bytes.size()) - 1);
  if (random.chance(0.5)) {
    *at ^= static_cast<std::byte>(random.pick({1 << random.between(0, 7), random.between(1, 255)}));
  } else {
    bytes.erase(at, random.chance(0.5) ? at + 1 : bytes.end());
  }
  return bytes;
}

Frame frame_in(const Bytes& bytes) { return read_frame(bytes.data(), bytes.size()); }

}  // namespace

TEST_CASE("every kind of frame reads back as it was written") {
  for (const Bytes& frame : sample_frames()) {
    CHECK((write_frame(frame_in(frame)) == frame && frame.size() < 10000));
  }
}

TEST_CASE("any damage to a frame is noticed") {
  sim::Random random(1);
  for (const Bytes& frame : sample_frames()) {
    for (int i = 0; i < 4; ++i) CHECK_THROWS_AS(frame_in(damaged(frame, random)), Malformed);
  }
}

TEST_CASE("a frame that is wrong but for its checksum is refused or stays small") {
  sim::Random random(2);
  std::set<std::string> outcomes;
  for (const Bytes& frame : sample_frames()) {
    for (int i = 0; i < 40; ++i) {
      Bytes bytes = damaged(frame, random);
      const FrameLength length = std::max(bytes.size(), 2 * sizeof length);
      bytes.resize(length);
      std::memcpy(bytes.data(), &length, sizeof length);
      seal_frame(bytes);
      try {
        std::size_t allocated = 0;
        for (const Part& part : parts_of(frame_in(bytes).contents.payloads)) {
          allocated += part.storage ? part.size : 0;
        }
        outcomes.insert(allocated <= frame.size() ? "small" : "large");
      } catch (const Malformed& damage) {
        outcomes.insert(contains(damage.what(), "checksum") ? "unsealed" : "refused");
      }
    }
  }
  CHECK(outcomes == std::set<std::string>{"small", "refused"});
}

TEST_CASE("an offer needs a location and a chunk size") {
  const Contents located{{}, Location{}};
  for (const Frame& frame :
       {Frame{0, {}, Letter{}, Offer{1, 1024}, {}}, Frame{0, {}, Letter{}, {}, located},
        Frame{0, {}, Letter{}, Offer{1, 0}, located},
        Frame{0, {}, Letter{}, Offer{1, kLargestChunk + 1}, located}}) {
    CHECK_THROWS_WITH(frame_in(write_frame(frame)), doctest::Contains("its offer is impossible"));
  }
}

}  // namespace rmpipp::units
