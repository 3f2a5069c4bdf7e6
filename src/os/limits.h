// What the host and the control groups leave to this process.
#pragma once

#include <cstdint>

namespace rmpipp {

// By affinity and CPU quota; at least 1.
int usable_cpus();

// The bytes that can still be filled without calling the out-of-memory killer.
std::uint64_t available_memory();

// False if filling `size` more bytes would call it. Small sizes pass without a look.
bool memory_has_room(std::uint64_t size);

}  // namespace rmpipp
