// The last steps before a process becomes R. Each function returns only if the command cannot be
// run, with the status to exit with.
#pragma once

#include <string>

#include "os/child.h"

namespace rmpipp {

// Closes the inherited descriptors with higher numbers.
void close_above(int last_kept);

// For main(), if argv[1] is kChildFlag.
int run_trampoline(int argc, char** argv);

// Turns this process into a direct slave, which keeps its MPI variables and its process group.
int exec_launch(const Launch& launch, const std::string& log_path);

}  // namespace rmpipp
