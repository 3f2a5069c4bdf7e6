// Copies to and from a circular buffer. A position counts all bytes that have ever passed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace rmpipp {

template <std::size_t N>
void copy_to_ring(std::array<std::byte, N>& ring, std::uint64_t position, const void* data,
                  std::size_t size) {
  const std::size_t start = position % N;
  const std::size_t before_end = std::min(size, N - start);
  std::memcpy(ring.data() + start, data, before_end);
  std::memcpy(ring.data(), static_cast<const std::byte*>(data) + before_end, size - before_end);
}

template <std::size_t N>
void copy_from_ring(const std::array<std::byte, N>& ring, std::uint64_t position, void* into,
                    std::size_t size) {
  const std::size_t start = position % N;
  const std::size_t before_end = std::min(size, N - start);
  std::memcpy(into, ring.data() + start, before_end);
  std::memcpy(static_cast<std::byte*>(into) + before_end, ring.data(), size - before_end);
}

}  // namespace rmpipp
