#include "os/shared_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <string>

#include "os/limits.h"
#include "os/remote_memory.h"
#include "os/teamwork.h"

namespace rmpipp {
namespace {

// MADV_COLLAPSE, from Linux 6.1. It gives shared memory huge pages where MADV_HUGEPAGE does not,
// which halves the time to fill it and makes mapping it all but free.
constexpr int kCollapse = 25;
constexpr std::size_t kBounceSize = std::size_t{256} << 10U;
// Left for sockets, logs and the link to the next R.
constexpr rlim_t kSpareDescriptors = 128;

std::atomic<std::uint64_t> created_bytes{0};

bool within_cap(std::uint64_t size) {
  const char* text = std::getenv("RMPIPP_SHARED_MEMORY");
  if (text == nullptr) return true;
  char* end = nullptr;
  const double cap = std::strtod(text, &end);
  return end == text || static_cast<double>(created_bytes) + static_cast<double>(size) <= cap;
}

bool leaves_descriptors(const Descriptor& file) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
         static_cast<rlim_t>(file.get()) + kSpareDescriptors < limit.rlim_cur;
}

bool matches(const struct stat& status, const SharedAddress& address) {
  return S_ISREG(status.st_mode) && status.st_ino == address.inode &&
         static_cast<std::uint64_t>(status.st_size) == address.size;
}

bool allocate_range(int descriptor, std::uint64_t offset, std::size_t size) {
  while (fallocate(descriptor, 0, static_cast<off_t>(offset), static_cast<off_t>(size)) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

struct SharedView final : Storage {
  explicit SharedView(std::shared_ptr<SharedFile> viewed) : file(std::move(viewed)) {}
  [[nodiscard]] SharedFile* shared_file() override { return file.get(); }
  std::shared_ptr<SharedFile> file;
};

struct CopyOnWriteView final : Storage {
  explicit CopyOnWriteView(Mapping pages) : mapping(std::move(pages)) {}
  [[nodiscard]] bool copy_on_write() const override { return true; }
  Mapping mapping;
};

}  // namespace

SharedAddress address_of(const Descriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return {getpid(), file.get(), status.st_ino, static_cast<std::uint64_t>(status.st_size)};
}

Descriptor open_shared(const SharedAddress& address, int access) {
  if (!shortcuts_allowed()) return {};
  const std::string path =
      "/proc/" + std::to_string(address.pid) + "/fd/" + std::to_string(address.fd);
  // Look first: the number may by now stand for a pipe or a device, which opening would disturb.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !matches(status, address)) return {};
  Descriptor file(::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  const bool is_same = file && fstat(file.get(), &status) == 0 && matches(status, address);
  return is_same ? std::move(file) : Descriptor();
}

SharedFile::SharedFile(Descriptor descriptor, int protection)
    : descriptor_(std::move(descriptor)),
      address_(address_of(descriptor_)),
      mapping_(descriptor_.get(), 0, address_.size, protection, MAP_SHARED) {}

SharedFile::~SharedFile() { created_bytes -= charged_; }

std::shared_ptr<SharedFile> SharedFile::create(std::uint64_t size) {
  if (!within_cap(size) || !memory_has_room(size)) return nullptr;
  Descriptor descriptor = create_memory_file("rmpipp-data", size);
  if (!descriptor || !leaves_descriptors(descriptor)) return nullptr;
  std::shared_ptr<SharedFile> file(new SharedFile(std::move(descriptor), PROT_READ | PROT_WRITE));
  if (!file->mapping_) return nullptr;
  file->huge_ = std::vector<std::atomic<bool>>(size / kHugePageSize);
  file->charged_ = size;
  created_bytes += size;
  return file;
}

std::shared_ptr<SharedFile> SharedFile::open(const SharedAddress& address) {
  Descriptor descriptor = open_shared(address, O_RDONLY);
  if (!descriptor || !leaves_descriptors(descriptor)) return nullptr;
  std::shared_ptr<SharedFile> file(new SharedFile(std::move(descriptor), PROT_READ));
  return file->mapping_ ? file : nullptr;
}

std::uint64_t SharedFile::offset_of(const std::byte* byte) const {
  return static_cast<std::uint64_t>(byte - data());
}

void SharedFile::check_range(std::uint64_t offset, std::uint64_t size) const {
  if (offset > address_.size || size > address_.size - offset) {
    throw Malformed("a part lies outside its memory");
  }
}

// True if all of the range now lies on huge pages.
bool SharedFile::back_with_huge_pages(std::uint64_t offset, std::size_t size) {
  for (std::uint64_t page = offset / kHugePageSize; page * kHugePageSize < offset + size; ++page) {
    if (page >= huge_.size()) return false;
    if (huge_[page]) continue;
    // Only a range with a page in it can be collapsed.
    const std::uint64_t start = page * kHugePageSize;
    if (!try_huge_ || !allocate_range(descriptor(), start, 1)) return false;
    if (madvise(data() + start, kHugePageSize, kCollapse) == 0) {
      huge_[page] = true;
    } else if (errno != EAGAIN) {
      try_huge_ = false;
    }
  }
  const auto first = huge_.begin() + static_cast<std::ptrdiff_t>(offset / kHugePageSize);
  const auto last =
      huge_.begin() + static_cast<std::ptrdiff_t>((offset + size - 1) / kHugePageSize);
  return std::find(first, last + 1, false) == last + 1;
}

std::byte* SharedFile::reserve(std::uint64_t offset, std::size_t size) {
  check_range(offset, size);
  const bool backed =
      size == 0 || back_with_huge_pages(offset, size) || allocate_range(descriptor(), offset, size);
  return backed ? data() + offset : nullptr;
}

bool SharedFile::write(std::uint64_t offset, const void* data, std::size_t size) {
  check_range(offset, size);
  const auto* next = static_cast<const std::byte*>(data);
  while (size > 0) {
    // A page at a time, while the kernel's zeros are still in the cache.
    const std::size_t piece = std::min(size, kHugePageSize - offset % kHugePageSize);
    back_with_huge_pages(offset, piece);
    const ssize_t written = pwrite(descriptor(), next, piece, static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    next += written;
    offset += static_cast<std::size_t>(written);
    size -= static_cast<std::size_t>(written);
  }
  return true;
}

// For a range within one huge page, which no other thread fills.
bool SharedFile::fill_page(pid_t pid, std::uint64_t address, std::uint64_t offset,
                           std::size_t size) {
  if (back_with_huge_pages(offset, size)) return read_remote(pid, address, data() + offset, size);
  // Small pages fill faster by write() than through faults.
  std::array<std::byte, kBounceSize> bounce;
  for (std::size_t done = 0; done < size; done += kBounceSize) {
    const std::size_t piece = std::min(size - done, kBounceSize);
    if (!read_remote(pid, address + done, bounce.data(), piece)) return false;
    if (!write(offset + done, bounce.data(), piece)) return false;
  }
  return true;
}

bool SharedFile::fill_from(pid_t pid, std::uint64_t address, std::uint64_t offset,
                           std::size_t size) {
  check_range(offset, size);
  return fill_together(offset, size, [&](std::uint64_t start, std::size_t piece) {
    return fill_page(pid, address + (start - offset), start, piece);
  });
}

Part shared_part(std::shared_ptr<SharedFile> file, Element element, std::uint64_t offset,
                 std::size_t size) {
  file->check_range(offset, size);
  std::byte* data = file->data() + offset;
  return {element, data, size, std::make_shared<SharedView>(std::move(file))};
}

Part private_view(const SharedFile& file, Element element, std::uint64_t offset, std::size_t size) {
  file.check_range(offset, size);
  Mapping mapping(file.descriptor(), offset, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_NORESERVE);
  if (!mapping) throw std::bad_alloc();
  std::byte* data = mapping.data();
  return {element, data, size, std::make_shared<CopyOnWriteView>(std::move(mapping))};
}

}  // namespace rmpipp
