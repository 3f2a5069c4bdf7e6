// The first exchanges in a job. Each blocks until all ranks of `comm` have called it.
#pragma once

#include <map>
#include <vector>

#include "mpi/comm.h"
#include "os/doorbell.h"
#include "os/mapping.h"
#include "protocol/reply.h"
#include "transport/ring.h"

namespace rmpipp {

// Who is where. Throws Error, on every rank, if one runs another build.
std::vector<Member> greet(mpi::Permit permit, const mpi::Comm& comm);

// The other ranks of this host. MPI cannot sleep until a message comes, so a sender rings.
struct Neighbourhood {
  std::map<Rank, MappedDoorstep> doorsteps;  // of those that ring this rank's in turn
  bool is_whole_job = false;                 // every other rank does
  bool is_crowded = false;                   // the host has more of the job's ranks than CPUs
};

Neighbourhood meet_neighbours(mpi::Permit permit, const mpi::Comm& comm,
                              const std::vector<Member>& members);

// The same zeroed memory for all ranks of `comm`, which are on one host, or else for none.
Mapping share_memory(mpi::Permit permit, const mpi::Comm& comm, std::size_t size);

struct SharedRing {
  Rank peer;
  Mapping mapping;
  Ring ring;
};

// Open MPI joins a master and its spawned slaves by TCP even on one host. Rings between rank 0 and
// the ranks on its host carry their frames in a tenth of the time.
std::vector<SharedRing> connect_rings(mpi::Permit permit, const mpi::Comm& comm,
                                      const std::vector<Member>& members);

}  // namespace rmpipp
