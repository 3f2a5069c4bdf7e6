// Picks the requests that show how two ranks' clocks relate (see Meeting).
#pragma once

#include "protocol/request.h"
#include "r/profiler/recordings.h"

namespace rmpipp::profile {

void note_meetings(const Action& action, const Reply& reply, const CommInfo* comm,
                   Nanoseconds began, Nanoseconds ended);

}  // namespace rmpipp::profile
