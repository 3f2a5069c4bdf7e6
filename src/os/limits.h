// What the host and the control groups leave to this process.
#pragma once

#include <cstdint>

namespace rmpipp {

// By affinity and CPU quota; at least 1.
int usable_cpus();

// The bytes that can still be filled without calling the out-of-memory killer.
std::uint64_t available_memory();

constexpr std::uint64_t kLargeAllocation = std::uint64_t{16} << 20U;

// False if filling `size` more bytes would call it. Less than kLargeAllocation passes unchecked.
bool memory_has_room(std::uint64_t size);

}  // namespace rmpipp
