#include "transport/ring.h"

#include <algorithm>

#include "base/error.h"

namespace rmpipp {
namespace {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free,
              "atomics that take a lock do not work between processes");

std::size_t bytes_between(std::uint64_t read, std::uint64_t written) {
  if (written - read > Ring::kSize) throw Malformed("its shared memory was overwritten");
  return written - read;
}

}  // namespace

std::size_t Ring::readable() const { return bytes_between(read_, other_->written); }

std::size_t Ring::writable() const { return kSize - bytes_between(other_->read, written_); }

std::size_t Ring::write(const std::byte* data, std::size_t size) {
  size = std::min(size, writable());
  const std::size_t start = written_ % kSize;
  const std::size_t before_end = std::min(size, kSize - start);
  std::copy_n(data, before_end, own_->bytes.data() + start);
  std::copy_n(data + before_end, size - before_end, own_->bytes.data());
  written_ += size;
  return size;
}

std::size_t Ring::read(std::byte* into, std::size_t size) {
  size = std::min(size, readable());
  const std::size_t start = read_ % kSize;
  const std::size_t before_end = std::min(size, kSize - start);
  std::copy_n(other_->bytes.data() + start, before_end, into);
  std::copy_n(other_->bytes.data(), size - before_end, into + before_end);
  read_ += size;
  return size;
}

bool Ring::publish(std::atomic<std::uint64_t>& shown, std::uint64_t position) {
  if (shown.load(std::memory_order_relaxed) == position) return false;
  shown = position;
  return true;
}

}  // namespace rmpipp
