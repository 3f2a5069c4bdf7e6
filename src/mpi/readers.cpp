#include "mpi/readers.h"

#include <unistd.h>

#include <algorithm>

#include "mpi/launched.h"
#include "os/process.h"
#include "os/remote_memory.h"

namespace rmpipp::mpi {
namespace {

// The process itself, its parent, and so on.
std::vector<pid_t> lineage_of(pid_t pid) {
  std::vector<pid_t> lineage;
  for (; pid > 0; pid = parent_of(pid)) lineage.push_back(pid);
  return lineage;
}

}  // namespace

void let_ranks_read(const std::vector<pid_t>& ranks) {
  if (ranks.size() < 2) return;
  const std::vector<pid_t> own = lineage_of(getpid());
  auto common = own.begin();
  for (pid_t pid : ranks) {
    while (pid > 0 && std::find(common, own.end(), pid) == own.end()) pid = parent_of(pid);
    common = std::find(common, own.end(), pid);
    if (common == own.end()) return;
  }
  const bool is_rank = std::find(ranks.begin(), ranks.end(), *common) != ranks.end();
  const std::string name = name_of(*common);
  if (is_rank || is_launcher(name) || name == "slurmstepd") let_read(*common);
}

}  // namespace rmpipp::mpi
