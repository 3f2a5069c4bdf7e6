// A hash of what a value means, which is the same in every run of a script. Checkpoints store it,
// so a change to what goes into it needs a new format.
#pragma once

#include <Rinternals.h>

namespace rmpipp::checkpoint {

// A string, unprotected. Byte code, source references, the order of attributes and variables, and
// what lies behind a pointer do not count. Of a function's or a formula's environment, only the
// variables that it mentions do, and their promises are forced.
SEXP content_hash(SEXP value);

}  // namespace rmpipp::checkpoint
