// The limits in force: R's options, else their environment twins.
#pragma once

#include <Rinternals.h>

#include "protocol/request.h"

namespace rmpipp::session {

// Nothing unless `name` is one string that names an algorithm.
std::optional<Algorithm> algorithm_named(SEXP name);

// Throws Error for a value that is no positive number.
Limits read_limits();

// A slave takes on the limits that come with a command, where the master has changed them.
void follow_limits(const Limits& masters);

// A named vector, unprotected.
SEXP limits_to_r(const Limits& limits);

}  // namespace rmpipp::session
