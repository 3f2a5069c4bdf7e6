// The names that were shipped to this slave, and the memory that is to come back when they go.
#pragma once

#include <string>
#include <vector>

#include "base/payload.h"

namespace rmpipp::session {

// Assigns the object in the global environment.
void receive_shipment(const std::string& name, const Payload& payload);

// The shipped names that have been removed since the last call.
std::vector<std::string> removed_shipments();

// Counts bytes that R is about to let go of, and that may be mapped too.
void note_dropped(std::size_t bytes);

// R does not know how much memory a mapped vector holds, so its own collector may not run for
// long. This runs it if much has been dropped, or, with `is_idle`, if anything has.
void collect_dropped_shipments(bool is_idle);

}  // namespace rmpipp::session
