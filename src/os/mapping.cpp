#include "os/mapping.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace rmpipp {
namespace {

std::uint64_t page_size() {
  static const auto size = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return size;
}

}  // namespace

std::uint64_t page_aligned(std::uint64_t offset) {
  return (offset + page_size() - 1) / page_size() * page_size();
}

Descriptor create_memory_file(const char* label, std::uint64_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    errno = EFBIG;  // ftruncate() would raise SIGXFSZ
    return {};
  }
  Descriptor file(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    return {};
  }
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  return file;
}

Mapping::Mapping(int descriptor, std::uint64_t offset, std::size_t size, int protection,
                 int flags) {
  const std::uint64_t lead = offset % page_size();
  const std::uint64_t start = offset - lead;
  const std::size_t length = std::max<std::size_t>(lead + size, 1);
  const std::size_t slack = length >= kHugePageSize ? kHugePageSize : 0;

  void* area = mmap(nullptr, length + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return;
  area_ = area;
  area_size_ = length + slack;

  auto* place = static_cast<std::byte*>(area);
  if (slack > 0) place += (start - reinterpret_cast<std::uintptr_t>(area)) % kHugePageSize;
  if (mmap(place, length, protection, flags | MAP_FIXED, descriptor, static_cast<off_t>(start)) !=
      MAP_FAILED) {
    data_ = place + lead;
  }
}

}  // namespace rmpipp
