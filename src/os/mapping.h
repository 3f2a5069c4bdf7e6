#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace rmpipp {

// Owns a mapping of a file. Empty if the system refused it.
class Mapping {
 public:
  Mapping() = default;
  Mapping(int descriptor, std::uint64_t offset, std::size_t size, int protection, int flags) {
    void* address = mmap(nullptr, size, protection, flags, descriptor, static_cast<off_t>(offset));
    if (address == MAP_FAILED) return;
    data_ = static_cast<std::byte*>(address);
    size_ = size;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace rmpipp
