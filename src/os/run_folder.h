// The folder for a run's logs and reports. Several runs can want the same one, since the steps of a
// job, its restarts and the tasks of an array share the scheduler's id.
#pragma once

#include <cstdint>
#include <string>

namespace rmpipp {

// Tells this run from all others. A process makes its own, and then takes that of its rank 0.
enum class RunId : std::uint64_t {};
RunId run_id();
void join_run(RunId id);

// This run's folder: `wanted` if no other run has it, else that name with the run's id after it.
// All ranks get the same answer. The folder exists afterwards, unless it cannot be made.
std::string claim_run_folder(const std::string& wanted);

bool is_run_folder(const std::string& folder);
// Removes this run's folder if nothing is left in it.
void release_run_folder(const std::string& folder);

}  // namespace rmpipp
