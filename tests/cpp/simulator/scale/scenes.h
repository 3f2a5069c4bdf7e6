// The scenes of the published table, which the tests of bounds play too. Each checks its values.
#pragma once

#include "simulator/scale/harness.h"

namespace rmpipp::sim::scenes {

void barrier(Player& player);
// Each of one double. The root is rank 0.
void broadcast(Player& player);
void allreduce(Player& player);
void allgather(Player& player);

// Each rank waits for a message from the next.
void deadlock(Player& player);
// The last rank names another root than the rest.
void mismatch(Player& player);
// All wait in a barrier for `late`, which computes for `duration`.
Scene long_wait(Rank late, Seconds duration);
// The last slave crashes, while all other ranks wait for its message.
void death(Player& player);

}  // namespace rmpipp::sim::scenes
