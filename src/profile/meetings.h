// Picks the requests that show how two ranks' clocks relate (see Meeting).
#pragma once

#include "engine/request.h"
#include "profile/recordings.h"

namespace rmpipp::profile {

void note_meetings(const Action& action, const Reply& reply, const CommInfo* comm,
                   Nanoseconds began, Nanoseconds ended);

}  // namespace rmpipp::profile
