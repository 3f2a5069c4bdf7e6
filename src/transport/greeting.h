// The first exchanges in a job. Each blocks until all ranks of `comm` have called it.
#pragma once

#include <vector>

#include "mpi/comm.h"
#include "os/mapping.h"
#include "protocol/reply.h"
#include "transport/ring.h"

namespace rmpipp {

// Who is where. Throws Error, on every rank, if one runs another build.
std::vector<Member> greet(mpi::Permit permit, const mpi::Comm& comm);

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
