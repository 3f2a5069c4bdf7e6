#include "os/remote_memory.h"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <random>
#include <string_view>

#include "os/teamwork.h"

namespace rmpipp {
namespace {

bool read_piece(pid_t pid, std::uint64_t address, std::byte* into, std::size_t size) {
  std::size_t done = 0;
  while (done < size) {
    const iovec local{into + done, size - done};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
    const iovec remote{reinterpret_cast<void*>(address + done), size - done};
    const ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (count <= 0) return false;
    done += static_cast<std::size_t>(count);
  }
  return true;
}

}  // namespace

bool shortcuts_allowed() {
  const char* setting = std::getenv("RMPIPP_SHORTCUTS");
  return setting == nullptr || std::string_view(setting) != "0";
}

bool read_remote(pid_t pid, std::uint64_t address, void* into, std::size_t size) {
  if (!shortcuts_allowed()) return false;
  const auto first = reinterpret_cast<std::uintptr_t>(into);
  return fill_together(first, size, [&](std::uint64_t start, std::size_t piece) {
    const std::uint64_t done = start - first;
    return read_piece(pid, address + done, static_cast<std::byte*>(into) + done, piece);
  });
}

Origin own_origin() {
  static const std::uint64_t token = [] {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>(1)(source);
  }();
  return {getpid(), reinterpret_cast<std::uintptr_t>(&token), token};
}

bool can_read(const Origin& origin) {
  std::uint64_t token = 0;
  return read_remote(origin.pid, origin.token_address, &token, sizeof token) &&
         token == origin.token;
}

bool may_read(pid_t pid) {
  std::byte byte{};
  // The kernel asks for permission before it looks at the address.
  return !read_piece(pid, 0, &byte, 1) && errno == EFAULT;
}

void let_read(pid_t reader) {
  if (shortcuts_allowed()) prctl(PR_SET_PTRACER, static_cast<unsigned long>(reader), 0, 0, 0);
}

void let_descendants_read() { let_read(getpid()); }

}  // namespace rmpipp
