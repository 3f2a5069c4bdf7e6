#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "os/descriptor.h"

namespace rmpipp {

constexpr std::size_t kHugePageSize = std::size_t{2} << 20U;

// A nameless file of fixed size in memory, for this user alone. Empty on failure, with errno set.
Descriptor create_memory_file(const char* label, std::uint64_t size);

// Owns a mapping of a file, placed so that it can use the file's huge pages. Empty if the system
// refused it.
class Mapping {
 public:
  Mapping() = default;
  Mapping(int descriptor, std::uint64_t offset, std::size_t size, int protection, int flags);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(area_, other.area_);
    std::swap(area_size_, other.area_size_);
    return *this;
  }
  ~Mapping() {
    if (area_ != nullptr) munmap(area_, area_size_);
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  std::byte* data_ = nullptr;
  void* area_ = nullptr;  // with the slack that placing it took
  std::size_t area_size_ = 0;
};

// The next offset at which a part can start on a page of its own.
std::uint64_t page_aligned(std::uint64_t offset);

}  // namespace rmpipp
