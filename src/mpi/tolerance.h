// Open MPI 5's fault tolerance (ULFM). Without it a lost rank ends the job, and all of this is
// idle.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "mpi/comm.h"

namespace rmpipp::mpi {

// True under `mpirun --with-ft ulfm`.
bool survives_lost_ranks();

// Those that this process has heard of.
std::vector<int> lost_ranks(const Comm& comm);

// Makes every member's operations on `comm` fail, except votes.
void revoke(const Comm& comm);

// An agreement that ends the same on all surviving members, whoever is lost and whenever.
class Vote {
 public:
  Vote(const Comm& comm, bool assent);
  // True if nobody dissented; nothing until all survivors have voted.
  std::optional<bool> outcome();

 private:
  std::shared_ptr<int> flag_;  // MPI writes to it
  Pending pending_;
};

}  // namespace rmpipp::mpi
