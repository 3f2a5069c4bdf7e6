// All that differs between versions of Open MPI, or is peculiar to it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mpi/comm.h"

namespace rmpipp::mpi {

// Major, minor and release.
std::vector<int> built_version();

bool means_lost_rank(int error_class);

// Where spawned ranks go. They are never pinned to a core, since R may use threads.
Batches place_spawn(int count, bool oversubscribe);
// The same, but the ranks are dealt to these hosts in turn, and then numbered host by host.
Batches spread_spawn(const std::vector<std::string>& hosts, int count);

// What the launcher's environment tells without starting MPI.
std::optional<int> launched_world_size();
std::optional<int> launched_rank();
std::optional<int> launched_ranks_on_host();
std::optional<int> launched_universe_size();
bool is_first_on_host();
bool was_spawned();
// Other processes cannot start MPI, or end a spawn, until this one has started it.
bool is_awaited();
bool is_launcher(const std::string& process_name);

// Whether a process of this name is a launcher that serves this job alone, and that does not end
// the processes which a failed rank has spawned.
bool waits_for_orphans(const std::string& process_name);

}  // namespace rmpipp::mpi
