#include "os/teamwork.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "os/limits.h"
#include "os/mapping.h"
#include "os/signals.h"

namespace rmpipp {
namespace {

constexpr int kLargestTeam = 4;
// Less would not pay for starting a thread.
constexpr std::size_t kLeastForAThread = 2 * kHugePageSize;

}  // namespace

std::size_t team_size() {
  static const auto size = static_cast<std::size_t>(std::min(usable_cpus(), kLargestTeam));
  return size;
}

bool fill_together(std::uint64_t start, std::size_t size,
                   const std::function<bool(std::uint64_t, std::size_t)>& fill) {
  const std::uint64_t end = start + size;
  std::atomic<std::uint64_t> next_page{start / kHugePageSize};
  std::atomic<bool> is_well{true};
  const auto work = [&] {
    while (is_well) {
      const std::uint64_t page = next_page++;
      const std::uint64_t from = std::max(start, page * kHugePageSize);
      if (from >= end) return;
      if (!fill(from, std::min(end, (page + 1) * kHugePageSize) - from)) is_well = false;
    }
  };

  std::vector<std::thread> helpers;
  if (size >= 2 * kLeastForAThread) {
    const SignalsBlocked blocked;
    try {
      while (helpers.size() + 1 < std::min(team_size(), size / kLeastForAThread)) {
        helpers.emplace_back(work);
      }
    } catch (const std::exception&) {
      // Under a limit on threads or memory, fewer do the work.
    }
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  return is_well;
}

}  // namespace rmpipp
