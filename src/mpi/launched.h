// How this process was started, as far as its environment tells without starting MPI.
#pragma once

#include <optional>
#include <string>

#include "mpi/launchers.h"

namespace rmpipp::mpi {

// inst/launch/rank.sh sets this for a rank 0 whose fellow ranks stand by as supervisors. It names a
// file, which is removed by the process that joins them.
constexpr const char* kStandbyVariable = "RMPIPP_STANDBY";

// Null if none has started it, or one whose ranks this MPI cannot connect.
const Launcher* launcher();

// Ranks that stand by count as slots, and not as a part of the world.
bool has_standby();
std::optional<int> launched_world_size();
std::optional<int> launched_rank();
std::optional<int> launched_ranks_on_host();
std::optional<int> launched_universe_size();
// The tasks of the batch job.
std::optional<int> scheduled_slots();
bool is_first_on_host();
bool was_spawned();
// Other processes cannot start MPI, or end a spawn, until this one has started it.
bool is_awaited();
bool is_launcher(const std::string& process_name);
// How many ranks share a CPU.
double crowding();

// Why this process is one of several unconnected copies, and the fix. Empty if it is not.
Words explain_unconnected();
// The same, given the size of the world that MPI has found.
Words explain_unconnected(int world_size);
// A lone process of a launcher that cannot connect it is a process like any other. But MPI may
// abort at the sight of that launcher's variables, so this removes them.
void forget_foreign_launcher();

// Why a spawn would fail, if that is known beforehand.
std::optional<std::string> obstacle_to_spawn();
// How to get slaves without a spawn.
Words advise_against_spawn(int slaves);

// Of the variables that make a process a rank of any launcher.
Words rank_prefixes();

}  // namespace rmpipp::mpi
