// The program that mpi.spawn.Rslaves() starts for each slave.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "engine/pool/launch_code.h"
#include "engine/pool/spawn_notice.h"
#include "mpi/launched.h"
#include "mpi/orphan_reaper.h"
#include "os/doorbell.h"
#include "os/signals.h"
#include "supervisor/program/trampoline.h"
#include "supervisor/r_process.h"
#include "supervisor/supervisor.h"
#include "supervisor/thread_share.h"

namespace rmpipp {
namespace {

int become_direct_slave(Seconds patience, const char* argument) {
  SpawnNotice::bequeath(patience);
  Launch launch = from_argument(argument);
  // Spawned ranks are not bound, so all have the same CPUs.
  share_threads(launch, usable_cpus() / std::max(1, mpi::launched_ranks_on_host().value_or(1)));
  return exec_launch(launch, log_path_of(launch, mpi::launched_rank().value_or(0) + 1));
}

// A supervisor that rests would hear of its R's end only when it next looks.
void ring_when_child_ends() {
  static Doorbell* const doorbell = &own_doorbell();
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { doorbell->ring(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGCHLD, &action, nullptr);
}

int supervise(Origination origination, Seconds patience) {
  // Ctrl-C at the master's prompt is for the master.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  outlive_user_signals();
  // The master may compute for hours before it wants slaves.
  Limits limits;
  limits.report_after = limits.spawn_timeout = kForever;
  Supervisor supervisor(start_r);
  SpawnNotice notice(patience);
  Engine engine(supervisor, origination, limits);
  notice.dismiss();
  ring_when_child_ends();
  if (origination != Origination::launched ||
      engine.perform({"mpi.spawn.Rslaves", {}, Adopt{}, {}, {}}).fault() == nullptr) {
    while (const std::optional<Open> open = engine.join_pool()) supervisor.serve(engine, *open);
  }
  supervisor.retire();
  return engine.shut_down(EXIT_SUCCESS) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run(int argc, char** argv) {
  const std::string_view flag = argc > 1 ? argv[1] : "";
  if (flag == kChildFlag) return run_trampoline(argc, argv);
  if (flag == orphan_reaper::kFlag && argc > 3) {
    close_above(STDERR_FILENO);
    orphan_reaper::run(std::stoi(argv[2]), std::stoi(argv[3]));
    return EXIT_SUCCESS;
  }
  const Seconds patience = argc > 2 ? std::strtod(argv[2], nullptr) : kForever;
  if (flag == kDirectFlag && argc > 3) return become_direct_slave(patience, argv[3]);
  if (flag == kSpawnedFlag) return supervise(Origination::spawned_slave, patience);
  if (flag == kAdoptedFlag) return supervise(Origination::launched, patience);
  if (flag == kStandbyFlag) return supervise(Origination::standby_slave, patience);
  if (flag == kDismissFlag) {
    Supervisor idle(start_r);
    return Engine(idle, Origination::launched, {}).shut_down(EXIT_SUCCESS) ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE;
  }
  std::fputs("This program is for mpi.spawn.Rslaves() of the R package rmpipp to start.\n", stderr);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace rmpipp

int main(int argc, char** argv) {
  try {
    return rmpipp::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rmpipp-supervisor: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
