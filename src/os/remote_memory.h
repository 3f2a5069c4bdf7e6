// Reading another process's memory, which saves a copy where the system allows it.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

#include "base/archive.h"

namespace rmpipp {

// False if RMPIPP_SHORTCUTS is 0. Data then takes the routes that work everywhere.
bool shortcuts_allowed();

// False if any of the range cannot be read, or if shortcuts are not allowed.
bool read_remote(pid_t pid, std::uint64_t address, void* into, std::size_t size);

// A pid means another process on another host or in another container. This tells them apart.
struct Origin {
  std::int32_t pid = 0;
  std::uint64_t token_address = 0;
  std::uint64_t token = 0;
  RMPIPP_FIELDS(pid, token_address, token)
};

Origin own_origin();
// True if read_remote(origin.pid, ...) reaches the process that `origin` came from.
bool can_read(const Origin& origin);

// Whether the system lets this process read that one.
bool may_read(pid_t pid);

// Lets `reader` and its descendants read this process under Yama, also after an exec(). This
// replaces any earlier permission, such as Open MPI's.
void let_read(pid_t reader);
// The same for this process's own descendants, for when one of them has failed to read it.
void let_descendants_read();

}  // namespace rmpipp
