// R's interrupt flag, which can be read where R's handlers must not run.
#pragma once

#include "r/api/r_api.h"

namespace rmpipp::session {

using codec::interrupt_is_due;
using codec::interrupt_is_pending;
using codec::run_aside;
using codec::set_interrupt_pending;

}  // namespace rmpipp::session
