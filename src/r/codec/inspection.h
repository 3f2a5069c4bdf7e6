#pragma once

#include <Rinternals.h>

#include <string_view>

#include "r/codec/stream.h"

namespace rmpipp::codec {

// Looks through all that R's serializer would write of `value`. Forces the promises that closures
// mention, refuses a connection, warns once of what will not work in another process, and gives
// the large vectors.
LargeVectors inspect(SEXP value, std::string_view name);

}  // namespace rmpipp::codec
