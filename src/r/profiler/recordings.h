// The recorders of this R process: one for RMPIPP_PROFILE and one for mpi_profile(), or both.
#pragma once

#include <array>
#include <string>

#include "profile/recorder.h"

namespace rmpipp::profile {

// A recorder, with the state that ties its meetings to those of other ranks.
struct RecorderSlot {
  Recorder* recorder = nullptr;  // null while it is off
  int collectives_met = 0;
  std::map<std::int32_t, int> commands_met;  // by slave
  // mpi_profile() leaves its own commands out, and RMPIPP_PROFILE does not.
  bool hides_own_commands = false;
};

std::array<RecorderSlot, 2>& recordings();

// The job's rank of communicator 0's first: the ranks of a spawned program follow their parents.
std::int32_t first_of_world();

void flush_file();
void close_file();

// Throws Error if a block is being recorded already.
void start_block(std::int32_t rank, Role role);
void restart_block();
// The block's profile in the format of a file; empty if none was being recorded.
std::string stop_block();

}  // namespace rmpipp::profile
