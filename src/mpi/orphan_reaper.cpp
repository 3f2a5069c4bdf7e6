#include "mpi/orphan_reaper.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "mpi/launched.h"
#include "mpi/tolerance.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/process.h"

namespace rmpipp::orphan_reaper {
namespace {

// How long the launcher gets to end by itself.
constexpr Seconds kLaunchersGrace = 2;
constexpr Seconds kBetweenGlances = 0.2;

pid_t reaper_pid = 0;

bool ends_within(const ProcessWatch& process, Seconds limit) {
  const Seconds deadline = monotonic_now() + limit;
  while (!process.gone()) {
    if (monotonic_now() >= deadline) return false;
    sleep_for(kBetweenGlances);
  }
  return true;
}

void watch_launcher(bool (*is_wanted)(const std::string&)) {
  if (reaper_pid != 0 || mpi::was_spawned() || mpi::survives_lost_ranks()) return;
  // The rank may be a shell that runs this R, and that has more to do afterwards.
  for (pid_t rank = getpid(); rank > 1; rank = parent_of(rank)) {
    const pid_t parent = parent_of(rank);
    if (!is_wanted(name_of(parent))) continue;
    reaper_pid = start_detached({std::string(kFlag), std::to_string(rank), std::to_string(parent)});
    return;
  }
}

}  // namespace

void start() { watch_launcher(mpi::waits_for_orphans); }

void note_refused_spawn() {
  // Other ranks may have more to do after this one has ended.
  if (mpi::launched_world_size() != 1 || reaper_pid != 0) return;
  watch_launcher(mpi::hangs_after_refused_spawn);
  reaper_pid = 0;  // so that nothing dismisses it
}

void dismiss() {
  if (reaper_pid == 0) return;
  kill(reaper_pid, SIGKILL);
  waitpid(std::exchange(reaper_pid, 0), nullptr, 0);
}

void run(pid_t rank, pid_t launcher) {
  const ProcessWatch launchers_life(launcher);
  ends_within(ProcessWatch(rank), kForever);
  if (!ends_within(launchers_life, kLaunchersGrace)) kill(launcher, SIGTERM);
}

}  // namespace rmpipp::orphan_reaper
