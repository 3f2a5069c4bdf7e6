#include "engine/pool/keeper.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "engine/clock.h"
#include "mpi/quirks.h"
#include "mpi/tolerance.h"
#include "os/child.h"
#include "os/process.h"

namespace rmpipp::keeper {
namespace {

// How long the launcher gets to end by itself.
constexpr Seconds kLaunchersGrace = 2;
constexpr std::chrono::milliseconds kBetweenGlances{200};

pid_t keeper_pid = 0;

bool ends_within(const ProcessWatch& process, Seconds limit) {
  const Seconds deadline = monotonic_now() + limit;
  while (!process.gone()) {
    if (monotonic_now() >= deadline) return false;
    std::this_thread::sleep_for(kBetweenGlances);
  }
  return true;
}

}  // namespace

void start() {
  if (keeper_pid != 0 || mpi::was_spawned() || mpi::survives_lost_ranks()) return;
  // The rank may be a shell that runs this R, and that has more to do afterwards.
  for (pid_t rank = getpid(); rank > 1; rank = parent_of(rank)) {
    const pid_t parent = parent_of(rank);
    if (!mpi::waits_for_orphans(name_of(parent))) continue;
    keeper_pid = start_detached({std::string(kFlag), std::to_string(rank), std::to_string(parent)});
    return;
  }
}

void dismiss() {
  if (keeper_pid == 0) return;
  kill(keeper_pid, SIGKILL);
  waitpid(std::exchange(keeper_pid, 0), nullptr, 0);
}

void keep(pid_t rank, pid_t launcher) {
  const ProcessWatch launchers_life(launcher);
  ends_within(ProcessWatch(rank), kForever);
  if (!ends_within(launchers_life, kLaunchersGrace)) kill(launcher, SIGTERM);
}

}  // namespace rmpipp::keeper
