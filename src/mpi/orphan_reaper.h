// Open MPI 5 lets spawned processes outlive a master that has failed, and its mpirun waits for them
// for ever. So a master that spawns starts a reaper: a small process that outlives it and then
// tells mpirun to stop. By then mpirun has taken note of the master's exit status.
#pragma once

#include <sys/types.h>

#include <string_view>

namespace rmpipp::orphan_reaper {

// The supervisor program's first argument for this; the two pids follow.
constexpr std::string_view kFlag = "--reaper";

// Does nothing if there is a reaper already, or if the launcher needs none.
void start();
// Open MPI 4's mpirun never ends once it has refused a spawn, so this starts a reaper that stays.
void note_refused_spawn();
void dismiss();

// What the reaper does.
void run(pid_t rank, pid_t launcher);

}  // namespace rmpipp::orphan_reaper
