#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "base/payload.h"

namespace rmpipp::codec {

// Bytes that grow at the end. Unlike a std::vector it neither clears new memory nor copies a large
// block to grow it.
class GrowingBytes {
 public:
  GrowingBytes() = default;
  GrowingBytes(const GrowingBytes&) = delete;
  GrowingBytes& operator=(const GrowingBytes&) = delete;
  ~GrowingBytes() { std::free(data_); }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // The start of `count` more bytes, which the caller fills.
  std::byte* extend(std::size_t count) {
    if (count > capacity_ - size_) grow(count);
    size_ += count;
    return data_ + size_ - count;
  }

  void append(const void* bytes, std::size_t count) {
    if (count > 0) std::memcpy(extend(count), bytes, count);
  }

  template <class T>
  void put(T value) {
    std::memcpy(extend(sizeof value), &value, sizeof value);
  }

  // Seven bits a byte, lowest first; the eighth says that more follow.
  void put_count(std::uint64_t count) {
    for (; count >= 0x80U; count >>= 7U) put(static_cast<std::uint8_t>(count | 0x80U));
    put(static_cast<std::uint8_t>(count));
  }

  // Leaves the buffer empty.
  Part release() {
    auto block = std::make_shared<Block>();
    block->data = std::exchange(data_, nullptr);
    capacity_ = 0;
    return {Element::bytes, block->data, std::exchange(size_, 0), std::move(block)};
  }

 private:
  struct Block final : Storage {
    ~Block() override { std::free(data); }
    std::byte* data = nullptr;
  };

  [[gnu::cold, gnu::noinline]] void grow(std::size_t count) {
    constexpr std::size_t kFirstCapacity = 512;
    const std::size_t capacity = std::max({kFirstCapacity, 2 * capacity_, size_ + count});
    void* grown = std::realloc(data_, capacity);
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<std::byte*>(grown);
    capacity_ = capacity;
  }

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Reads what GrowingBytes::put_count() wrote.
inline std::uint64_t get_count(Reader& reader) {
  std::uint64_t count = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = reader.get<std::uint8_t>();
    count |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80U) return count;
  }
  throw Malformed("a length has no end");
}

}  // namespace rmpipp::codec
