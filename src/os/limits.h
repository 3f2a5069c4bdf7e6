// What the host and the control groups leave to this process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace rmpipp {

// By affinity, CPU quota and Slurm's allocation; at least 1.
int usable_cpus();
// This process's part of those among `sharers`, which include it; at least 1. It divides its own
// CPUs only with the sharers that may run on them too.
int cpu_share(const std::vector<pid_t>& sharers);
// True if that part is less than one CPU.
bool outnumber_cpus(const std::vector<pid_t>& sharers);

// The bytes that can still be filled without calling the out-of-memory killer.
std::uint64_t available_memory();

constexpr std::uint64_t kLargeAllocation = std::uint64_t{16} << 20U;

// False if filling `size` more bytes would call it. Less than kLargeAllocation passes unchecked.
bool memory_has_room(std::uint64_t size);

}  // namespace rmpipp
