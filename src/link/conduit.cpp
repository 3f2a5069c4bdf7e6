#include "link/conduit.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <new>
#include <string>

#include "base/ring.h"

namespace rmpipp {
namespace {

constexpr std::size_t kRingSize = std::size_t{256} << 10U;
constexpr std::size_t kCacheLine = 64;
constexpr Seconds kLongestSleep = 3600;

static_assert(std::atomic<std::uint64_t>::is_always_lock_free &&
                  std::atomic<Seconds>::is_always_lock_free,
              "atomics that take a lock do not work between processes");

Descriptor make_bell() { return Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)); }

[[noreturn]] void fail() {
  throw Error(std::string("the link between R and its supervisor could not be set up: ") +
              std::strerror(errno) +
              ". Check the limits on open files, file size and memory (ulimit -a).");
}

std::size_t bytes_between(std::uint64_t read, std::uint64_t written) {
  if (written - read > kRingSize) throw Malformed("the link's memory was overwritten");
  return written - read;
}

}  // namespace

// All that one side writes.
struct Conduit::Lane {
  alignas(kCacheLine) std::atomic<std::uint64_t> written{0};
  std::atomic<std::uint64_t> read{0};
  alignas(kCacheLine) std::atomic<bool> wants_bytes{false};
  std::atomic<bool> wants_room{false};
  alignas(kCacheLine) std::array<std::byte, kRingSize> ring;
};

struct Conduit::Layout {
  Lane supervisor;
  Lane worker;
  Rank rank = kNoRank;
  Board board;
};

Conduit::Conduit(Descriptor memory, Descriptor own_bell, Descriptor other_bell)
    : memory_(std::move(memory)),
      own_bell_(std::move(own_bell)),
      other_bell_(std::move(other_bell)) {
  if (!memory_ || !own_bell_ || !other_bell_) fail();
  mapping_ = Mapping(memory_.get(), 0, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED);
  if (!mapping_) fail();
}

Conduit Conduit::create(Rank rank) {
  Conduit conduit(create_memory_file("rmpipp-link", sizeof(Layout)), make_bell(), make_bell());
  // A page that could not be had later would raise SIGBUS.
  if (fallocate(conduit.memory_.get(), 0, 0, sizeof(Layout)) != 0 && errno == ENOMEM) fail();
  conduit.layout_ = new (conduit.mapping_.data()) Layout;
  conduit.layout_->rank = rank;
  conduit.own_ = &conduit.layout_->supervisor;
  conduit.other_ = &conduit.layout_->worker;
  return conduit;
}

Conduit Conduit::attach(int first_descriptor) {
  struct stat status {};
  if (fstat(first_descriptor, &status) != 0 || status.st_size != sizeof(Layout)) {
    throw Error(
        "this R did not inherit a link from its supervisor. Whatever starts R has to keep its open "
        "files, and both must come from the same installation of rmpipp.");
  }
  const auto inherit = [first_descriptor](int index) {
    fcntl(first_descriptor + index, F_SETFD, FD_CLOEXEC);
    return Descriptor(first_descriptor + index);
  };
  Conduit conduit(inherit(0), inherit(1), inherit(2));
  conduit.layout_ = reinterpret_cast<Layout*>(conduit.mapping_.data());
  conduit.own_ = &conduit.layout_->worker;
  conduit.other_ = &conduit.layout_->supervisor;
  return conduit;
}

std::vector<int> Conduit::descriptors() const {
  return {memory_.get(), other_bell_.get(), own_bell_.get()};
}

Board& Conduit::board() const { return layout_->board; }

Rank Conduit::rank() const { return layout_->rank; }

std::size_t Conduit::readable() const { return bytes_between(read_, other_->written); }

std::size_t Conduit::writable() const { return kRingSize - bytes_between(other_->read, written_); }

std::size_t Conduit::write(const std::byte* data, std::size_t size) {
  size = std::min(size, writable());
  if (size == 0) return 0;
  copy_to_ring(own_->ring, written_, data, size);
  written_ += size;
  return size;
}

std::size_t Conduit::read(std::byte* into, std::size_t size) {
  size = std::min(size, readable());
  if (size > 0 && into != nullptr) copy_from_ring(other_->ring, read_, into, size);
  read_ += size;
  return size;
}

// Each side stores first and then loads, both sequentially consistent, so either the sleeper sees
// the new position or the waker sees the wish.
bool Conduit::flush() {
  const bool wrote = own_->written.load(std::memory_order_relaxed) != written_;
  const bool took = own_->read.load(std::memory_order_relaxed) != read_;
  if (wrote) own_->written = written_;
  if (took) own_->read = read_;
  if ((wrote && other_->wants_bytes) || (took && other_->wants_room)) wake_other();
  return wrote || took;
}

bool Conduit::ready(bool wants_room) const {
  return other_->written != read_ || (wants_room && written_ - other_->read != kRingSize);
}

void Conduit::sleep(Seconds duration, bool wants_room) {
  own_->wants_room = wants_room;
  own_->wants_bytes = true;
  if (!ready(wants_room)) {
    duration = std::clamp(duration, Seconds{0}, kLongestSleep);
    const auto whole = static_cast<time_t>(duration);
    const timespec limit{whole, static_cast<long>((duration - static_cast<Seconds>(whole)) * 1e9)};
    pollfd bell{own_bell_.get(), POLLIN, 0};
    eventfd_t rings = 0;
    if (ppoll(&bell, 1, &limit, nullptr) > 0) eventfd_read(bell.fd, &rings);
  }
  own_->wants_bytes = false;
  own_->wants_room = false;
}

void Conduit::wake_other() const { eventfd_write(other_bell_.get(), 1); }

}  // namespace rmpipp
