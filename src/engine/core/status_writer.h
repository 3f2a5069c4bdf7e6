// A thread on rank 0 that keeps status.json up to date for `rmpipp status`. It calls neither MPI
// nor R, so it goes on while R computes. A viewer asks for fresh states by making status.wanted.
#pragma once

#include <string>

#include "diagnose/report.h"

namespace rmpipp::status_writer {

// Nothing is written until the watchdog has known a job of several ranks for a moment.
void start(std::string script);
// Removes the file, and its folder if that is then empty. The next job's state brings it back.
void withdraw();
// Says for good how the job has ended, if there is a file.
void end(JobState state);

}  // namespace rmpipp::status_writer
