// Slaves' replies as R values. The results are unprotected.
#pragma once

#include <Rinternals.h>

#include <vector>

#include "protocol/request.h"

namespace rmpipp::session {

// For R/replies.R: a list(rank, command_id, outcome, element, started, body, problem, death) each.
SEXP replies_to_r(SlaveReplies& items);

// The slaves' values, in order. Their warnings are relayed and their failures reported.
SEXP values_of(SlaveReplies& items);

// The shape that Rmpi gives them: a data frame if that loses nothing but names, else a list.
SEXP shape_values(SEXP values, bool simplify);

}  // namespace rmpipp::session
