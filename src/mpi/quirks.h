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

// The source to name in a receive that is to take a message with this tag from anyone: kAnyPeer, or
// a rank that has sent one. Nothing if it is too early to say.
std::optional<int> source_to_await(const Comm& comm, int tag);

// Why a process that no launcher has started cannot spawn, if it cannot.
std::optional<std::string> obstacle_to_lone_spawn();
// Whether a host takes no more spawned processes once all its earlier ones have ended.
bool spawns_once_on_other_hosts();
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
