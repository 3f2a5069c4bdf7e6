// The first exchange in a job: who is where, and whether all speak the same protocol.
#pragma once

#include <vector>

#include "engine/request.h"
#include "mpi/handles.h"

namespace rmpipp {

// Blocks until all ranks of `comm` have called it. Throws Error, on every rank, if one differs.
std::vector<Member> greet(const mpi::Comm& comm);

}  // namespace rmpipp
