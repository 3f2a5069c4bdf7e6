// Under Yama, Ubuntu's default, only a process's ancestors may read its memory, and one more
// process of its choice with all its descendants. Open MPI 4 opens a rank to every process, but
// only if it has others of its own launch beside it. A master that spawns has none.
#pragma once

#include <sys/types.h>

#include <vector>

namespace rmpipp::mpi {

// Opens this process to the job's `ranks` on this host, which include it, by way of their nearest
// common ancestor. Does nothing unless that is one of them or their launcher.
void let_ranks_read(const std::vector<pid_t>& ranks);

}  // namespace rmpipp::mpi
