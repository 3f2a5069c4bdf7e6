// A stream of bytes in each direction between two processes that share memory.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace rmpipp {

// One side's view. Nothing blocks, and nothing that the other side writes is trusted.
class Ring {
 public:
  static constexpr std::size_t kSize = std::size_t{256} << 10U;
  static constexpr std::size_t kCacheLine = 64;

  // All that one side writes. A position counts all bytes that have ever passed.
  struct Half {
    alignas(kCacheLine) std::atomic<std::uint64_t> written;
    std::atomic<std::uint64_t> read;
    alignas(kCacheLine) std::array<std::byte, kSize> bytes;
  };
  // It is all zeros to begin with.
  using Memory = std::array<Half, 2>;
  enum class End : std::uint8_t { maker, guest };

  Ring(Memory& memory, End side)
      : own_(&memory[side == End::maker ? 0 : 1]), other_(&memory[side == End::maker ? 1 : 0]) {}

  // Each moves as many bytes as it can, and gives their number.
  std::size_t write(const std::byte* data, std::size_t size);
  std::size_t read(std::byte* into, std::size_t size);
  // Each shows the other side what was moved. False if nothing was.
  bool publish_writes() { return publish(own_->written, written_); }
  bool publish_reads() { return publish(own_->read, read_); }

  // Both throw Malformed if the memory was overwritten.
  [[nodiscard]] std::size_t readable() const;
  [[nodiscard]] std::size_t writable() const;
  // True if there are bytes to read or, if `wants_room`, room to write.
  [[nodiscard]] bool ready(bool wants_room) const {
    return other_->written != read_ || (wants_room && written_ - other_->read != kSize);
  }

 private:
  static bool publish(std::atomic<std::uint64_t>& shown, std::uint64_t position);

  Half* own_;
  const Half* other_;
  std::uint64_t written_ = 0;
  std::uint64_t read_ = 0;
};

}  // namespace rmpipp
