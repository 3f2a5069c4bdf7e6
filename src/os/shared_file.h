// Anonymous shared memory. It has no name, so nothing is left behind when its users are killed.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/payload.h"
#include "os/descriptor.h"
#include "os/mapping.h"

namespace rmpipp {

// How another process of this user on this host finds a file, for as long as its holder keeps it.
struct SharedAddress {
  std::int32_t pid = 0;
  std::int32_t fd = -1;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  RMPIPP_FIELDS(pid, fd, inode, size)
};

// Empty if the file is gone or out of reach. `access` is O_RDONLY or O_RDWR.
Descriptor open_shared(const SharedAddress& address, int access);
SharedAddress address_of(const Descriptor& file);

// Fill every range before it is viewed. Each way of filling reports a lack of memory, where a
// plain store into a mapping would raise SIGBUS.
class SharedFile {
 public:
  // Null if memory or descriptors are short, or if this process's files would together exceed
  // RMPIPP_SHARED_MEMORY bytes.
  static std::shared_ptr<SharedFile> create(std::uint64_t size);
  // Read-only. Null if the file is gone or out of reach.
  static std::shared_ptr<SharedFile> open(const SharedAddress& address);

  ~SharedFile();

  [[nodiscard]] const SharedAddress& address() const { return address_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  // The whole file, for reading.
  [[nodiscard]] std::byte* data() const { return mapping_.data(); }
  // Where a byte of a shared_part() lies in the file.
  [[nodiscard]] std::uint64_t offset_of(const std::byte* byte) const;

  // Backs a range with memory, so that it can be filled in place. Null if memory ran out.
  std::byte* reserve(std::uint64_t offset, std::size_t size);
  // False if memory ran out.
  bool write(std::uint64_t offset, const void* data, std::size_t size);
  // Copies from another process. False if that cannot be read or memory ran out.
  bool fill_from(pid_t pid, std::uint64_t address, std::uint64_t offset, std::size_t size);

  // Throws Malformed unless the range lies within the file.
  void check_range(std::uint64_t offset, std::uint64_t size) const;

 private:
  SharedFile(Descriptor descriptor, int protection);

  bool back_with_huge_pages(std::uint64_t offset, std::size_t size);
  bool fill_page(pid_t pid, std::uint64_t address, std::uint64_t offset, std::size_t size);

  Descriptor descriptor_;
  SharedAddress address_;
  Mapping mapping_;
  std::uint64_t charged_ = 0;            // against RMPIPP_SHARED_MEMORY
  std::vector<std::atomic<bool>> huge_;  // for each whole huge page of the file
  std::atomic<bool> try_huge_{true};
};

// A read-only view that keeps the file open. Its storage's shared_file() is set.
Part shared_part(std::shared_ptr<SharedFile> file, Element element, std::uint64_t offset,
                 std::size_t size);

// A copy-on-write view, which outlives the file's descriptor. Throws std::bad_alloc.
Part private_view(const SharedFile& file, Element element, std::uint64_t offset, std::size_t size);

}  // namespace rmpipp
