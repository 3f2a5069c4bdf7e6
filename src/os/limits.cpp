#include "os/limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace rmpipp {
namespace {

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// None for "max", for -1, and if there is no such file.
std::optional<std::uint64_t> number_in(const std::string& path) {
  std::int64_t value = -1;
  if (!(std::ifstream(path) >> value) || value < 0) return std::nullopt;
  return value;
}

// From a file with lines such as "key 123 kB".
std::optional<std::uint64_t> entry_in(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  std::string name;
  std::uint64_t value = 0;
  while (file >> name >> value) {
    if (name == key) return value;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

// This process's control groups for a controller, in version 1 and 2, with all their ancestors.
// A container may show only the last few of those, so some of the folders need not exist.
std::vector<std::string> control_groups(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!listed && !controllers.empty()) continue;
    const std::string root = listed ? "/sys/fs/cgroup/" + controller : "/sys/fs/cgroup";
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/'))) {
      folders.push_back(root + path + "/");
    }
    folders.push_back(root + "/");
  }
  return folders;
}

std::optional<double> cpu_quota(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "cpu.max") >> quota >> period)) {
    quota = static_cast<double>(number_in(group + "cpu.cfs_quota_us").value_or(0));
    period = static_cast<double>(number_in(group + "cpu.cfs_period_us").value_or(0));
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* prefix;  // of the entries in memory.stat that take in subgroups
};
constexpr std::array<MemoryFiles, 2> kMemoryFiles{
    {{"memory.max", "memory.current", ""},
     {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}}};

std::uint64_t memory_left_in(const std::string& group) {
  for (const MemoryFiles& files : kMemoryFiles) {
    const auto limit = number_in(group + files.limit);
    if (!limit || *limit > kUnlimited / 4) continue;
    std::uint64_t used = number_in(group + files.usage).value_or(0);
    // The kernel gives up cached files before it kills.
    for (const char* cache : {"active_file", "inactive_file"}) {
      const std::string key = std::string(files.prefix) + cache;
      used -= std::min(used, entry_in(group + "memory.stat", key).value_or(0));
    }
    return *limit - std::min(*limit, used);
  }
  return kUnlimited;
}

constexpr std::size_t kMostCpus = 8192;
using CpuMask = std::array<cpu_set_t, kMostCpus / CPU_SETSIZE>;

// Pid 0 is this process.
std::optional<CpuMask> affinity_of(pid_t pid) {
  CpuMask mask{};
  if (sched_getaffinity(pid, sizeof mask, mask.data()) != 0) return std::nullopt;
  return mask;
}

bool overlap(CpuMask one, const CpuMask& other) {
  CPU_AND_S(sizeof one, one.data(), one.data(), other.data());
  return CPU_COUNT_S(sizeof one, one.data()) > 0;
}

// What all of the job's processes on this host may use together. Slurm need not enforce its part.
double cpu_allowance() {
  const char* from_slurm = std::getenv("SLURM_CPUS_ON_NODE");
  double cpus = from_slurm != nullptr ? std::strtod(from_slurm, nullptr) : 0;
  if (!(cpus >= 1)) cpus = std::numeric_limits<double>::infinity();
  for (const std::string& group : control_groups("cpu")) {
    cpus = std::min(cpus, std::ceil(cpu_quota(group).value_or(cpus)));
  }
  return cpus;
}

double exact_cpu_share(const std::vector<pid_t>& sharers) {
  const std::optional<CpuMask> own = affinity_of(0);
  const auto rivals = std::count_if(sharers.begin(), sharers.end(), [&own](pid_t pid) {
    const std::optional<CpuMask> other = affinity_of(pid);
    return !own || !other || overlap(*own, *other);
  });
  const auto cpus = static_cast<double>(own ? CPU_COUNT_S(sizeof *own, own->data())
                                            : sysconf(_SC_NPROCESSORS_ONLN));
  return std::min(cpus / std::max(1.0, static_cast<double>(rivals)),
                  cpu_allowance() / static_cast<double>(sharers.size()));
}

}  // namespace

int usable_cpus() { return cpu_share({getpid()}); }

int cpu_share(const std::vector<pid_t>& sharers) {
  return std::max(1, static_cast<int>(exact_cpu_share(sharers)));
}

bool outnumber_cpus(const std::vector<pid_t>& sharers) { return exact_cpu_share(sharers) < 1; }

std::uint64_t available_memory() {
  std::uint64_t left = kUnlimited;
  if (const auto kib = entry_in("/proc/meminfo", "MemAvailable:")) {
    left = (*kib + entry_in("/proc/meminfo", "SwapFree:").value_or(0)) << 10U;
  }
  for (const std::string& group : control_groups("memory")) {
    left = std::min(left, memory_left_in(group));
  }
  return left;
}

bool memory_has_room(std::uint64_t size) {
  if (size < kLargeAllocation) return true;
  const std::uint64_t left = available_memory();
  return left > kLargeAllocation && size <= left - kLargeAllocation;
}

}  // namespace rmpipp
