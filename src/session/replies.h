// Slaves' replies as R values. The results are unprotected.
#pragma once

#include <Rinternals.h>

#include <vector>

#include "engine/request.h"

namespace rmpipp::session {

// A list(rank, era, outcome, element, started, body, problem, death) for each, for R/replies.R.
SEXP replies_to_r(std::vector<Item>& items);

// The slaves' values, in order. Their warnings are relayed and their failures reported.
SEXP values_of(std::vector<Item>& items);

// The shape that Rmpi gives them: a data frame if that loses nothing but names, else a list.
SEXP shape_values(SEXP values, bool simplify);

}  // namespace rmpipp::session
