// What a job does when Open MPI lets it outlive a lost rank. The coordinator may be the one that
// is lost, so each collective ends with a vote on whether all survivors have its result. After a
// loss, every further operation raises, and the job can only end.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/engine.h"

namespace rmpipp::survival {

// This rank is to vote on `part` once the coordinator has let it proceed.
void enrol(Job& job, MPI_Comm comm, const std::shared_ptr<Participation>& part);
// Casts and counts votes.
void advance();

// Runs `collect`, which enrols, and gives its items only if all survivors have theirs.
std::vector<Item> collect_uniformly(Engine& engine, Job& job,
                                    const std::function<std::vector<Item>()>& collect);

bool has_lost_rank();
bool is_loss(const Error& error);
// Throws Raised after a loss, unless `action` needs no other rank.
void admit(Job& job, const Action& action);
// Takes note of a loss that MPI has reported, and words it for the current call.
Fault mourn(Job& job);

// Waits until no survivor can need this rank's votes.
void await_survivors(Job& job);

}  // namespace rmpipp::survival
