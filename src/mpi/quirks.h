// What differs between MPIs. open_mpi.cpp and mpich.cpp each define all of it, and configure picks
// one of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mpi/comm.h"

namespace rmpipp::mpi {

enum class Family : std::uint8_t { open_mpi, mpich };

struct Library {
  Family family;
  std::string name;
  int major_version = 0;  // 0 where nothing depends on it
  int minor_version = 0;
};
const Library& library();

// MPI_Init() and MPI_Finalize().
void initialize();
void finalize();

// For a process that exits with a status other than 0 and has not finalized MPI. Sees to it that
// the job ends with that status.
void end_job(int status);

bool means_lost_rank(int error_class);

// Why this MPI cannot spawn as it was started, if that is known.
std::optional<std::string> librarys_obstacle_to_spawn();
// Makes a spawn's last changes.
void adapt_spawn(std::vector<std::string>& command, Batches& batches);
// Where spawned ranks go. They are never pinned to a core, since R may use threads.
Batches place_spawn(int count, bool oversubscribe);
// The same, but the ranks are dealt to these hosts in turn, and then numbered host by host.
Batches spread_spawn(const std::vector<std::string>& hosts, int count);

// Whether a process of this name is a launcher that serves this job alone, and that does not end
// the processes which a failed rank has spawned.
bool waits_for_orphans(const std::string& process_name);
// The same for one that never ends once it has refused a spawn.
bool hangs_after_refused_spawn(const std::string& process_name);

}  // namespace rmpipp::mpi
