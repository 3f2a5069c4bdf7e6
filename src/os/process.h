// Looking at a process from outside.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/limits.h"

namespace rmpipp {

std::string host_name();
pid_t own_pid();
std::vector<int> open_descriptors();

// 0 and "" if there is no such process.
pid_t parent_of(pid_t pid);
std::string name_of(pid_t pid);

struct ProcessStats {
  bool alive = false;
  bool stopped = false;
  double cpu_seconds = 0;  // with its descendants, living or reaped
  std::uint64_t rss = 0;   // in bytes
};

ProcessStats read_stats(pid_t pid);

// Resident memory, in bytes. Zeros if there is no such process.
struct Residence {
  double own = 0;
  double shared = 0;  // mapped files and shared memory
};

Residence read_residence(pid_t pid);

// How much of a log a report quotes.
constexpr std::size_t kLogLines = 10;

// The last lines of a file, from no more than its last 16 KiB. Empty if it cannot be read.
std::vector<std::string> tail_of(const std::string& path, std::size_t lines);

// Notices the end of a process that need not be a child.
class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t pid);
  // Also true of a zombie, and if another process has taken the pid.
  [[nodiscard]] bool gone() const;

 private:
  pid_t pid_;
  std::optional<std::uint64_t> start_time_;
};

}  // namespace rmpipp
