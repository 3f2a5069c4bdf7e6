// A slave's R as a child process, with the link to it.
#pragma once

#include <memory>

#include "supervisor/worker.h"

namespace rmpipp {

// For this rank of `job`. Throws Error if the system will not start a process.
std::unique_ptr<WorkerProcess> start_r(Launch launch, const Membership& job);

}  // namespace rmpipp
