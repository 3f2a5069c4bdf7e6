// The ring, and frames as they come out of it.
#include <algorithm>
#include <memory>

#include "simulator/random.h"
#include "transport/layout.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

struct RingPair {
  std::unique_ptr<Ring::Memory> memory = std::make_unique<Ring::Memory>();
  Ring maker{*memory, Ring::End::maker};
  Ring guest{*memory, Ring::End::guest};
};

Bytes noise(std::size_t size) {
  sim::Random random(size);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.between(0, 255));
  return bytes;
}

}  // namespace

TEST_CASE_FIXTURE(RingPair,
                  "a ring shows only what is published, and holds no more than its size") {
  Bytes bytes(Ring::kSize + 1);
  CHECK(maker.write(bytes.data(), bytes.size()) == Ring::kSize);
  CHECK_FALSE(guest.ready(false));
  CHECK(maker.publish_writes());
  CHECK_FALSE(maker.publish_writes());
  CHECK(guest.ready(false));
  CHECK(guest.writable() == Ring::kSize);
  CHECK(guest.read(bytes.data(), 10) == 10);
  CHECK_FALSE(maker.ready(true));
  CHECK(guest.publish_reads());
  CHECK(maker.ready(true));
  CHECK(maker.writable() == 10);
}

TEST_CASE_FIXTURE(RingPair, "a ring refuses positions that were overwritten") {
  (*memory)[0].written = Ring::kSize + 1;
  (*memory)[0].read = 1;
  CHECK_THROWS_AS(static_cast<void>(guest.readable()), Malformed);
  CHECK_THROWS_AS(static_cast<void>(guest.writable()), Malformed);
}

TEST_CASE_FIXTURE(RingPair, "frames of any size come through a ring whole and apart") {
  std::vector<Bytes> frames;
  Bytes stream;
  for (const std::size_t size : {Ring::kSize * 3, std::size_t{0}, std::size_t{1}, Ring::kSize}) {
    frames.push_back(end_frame(begin_frame(), {{Format::raw, {own_bytes(noise(size))}}}, {}));
    stream.insert(stream.end(), frames.back().begin(), frames.back().end());
  }
  sim::Random random(1);
  std::vector<Bytes> arrived;
  FrameBuffer buffer;
  for (std::size_t sent = 0; sent < stream.size();) {
    const std::size_t piece = sent < 10 ? 3 : random.between(1, 100000);
    sent += maker.write(stream.data() + sent, std::min(piece, stream.size() - sent));
    maker.publish_writes();
    for (; buffer.take_from(guest); buffer.clear()) arrived.push_back(buffer.bytes());
    guest.publish_reads();
  }
  CHECK((arrived == frames));
}

TEST_CASE_FIXTURE(RingPair, "a frame's length alone allocates nothing") {
  FrameBuffer buffer;
  const auto announce = [&](FrameLength length) {
    maker.write(reinterpret_cast<const std::byte*>(&length), sizeof length);
    maker.publish_writes();
    buffer.clear();
    return buffer.take_from(guest);
  };
  CHECK_FALSE(announce(kLongestFrame));
  CHECK(buffer.bytes().capacity() < 100);
  CHECK_THROWS_AS(announce(kLongestFrame + 1), Malformed);
  CHECK_THROWS_AS(announce(sizeof(FrameLength) - 1), Malformed);
}

}  // namespace rmpipp::units
