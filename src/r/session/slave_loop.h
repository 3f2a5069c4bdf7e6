// A slave's round: report the last command, get the next, run it.
#pragma once

#include <Rinternals.h>

#include "protocol/request.h"

namespace rmpipp::session {

// Where a command failed. R/slave.R tells the master's mistakes from the code's by it.
enum class SlaveStage : std::uint8_t { between, receiving, running, returning };
SlaveStage slave_stage();
// True while this R runs a command whose value the master waits for.
bool owes_reply();

struct Shift {
  CommNumber comm{};
  Rank from = 0;
  // Return the code of a command without a reply, for the caller's own loop to run.
  bool hands_over = false;
  // An environment whose `conditions` are the warnings of the running command.
  SEXP state = R_NilValue;
};

// Runs commands until one jumps out, as by an error; the caller then comes back with the `failure`
// that R/slave.R makes of it. Gives NULL when the loop is to end, or list(code) to hand over.
SEXP serve_commands(const Shift& shift, SEXP failure);

}  // namespace rmpipp::session
