// The way from a value to something inside it, which R/shipping-checks.R puts into words.
#pragma once

#include <Rinternals.h>

#include <cstdint>

namespace rmpipp::codec {

enum class Move : std::uint8_t {
  start,
  element,
  attribute,
  slot,
  environment,
  parent,
  formals,
  body,
  caller,  // to the environment of a promise
  pack     // to the data that travel in an object's place
};

// The last step of a way. The steps live on the stack of the search.
struct Trail {
  const Trail* before = nullptr;
  Move move = Move::start;
  SEXP label = R_NilValue;  // a symbol, or the names among which `index` counts
  R_xlen_t index = 0;
  int depth = 0;

  [[nodiscard]] Trail then(Move next, SEXP next_label = R_NilValue, R_xlen_t next_index = 0) const {
    return {this, next, next_label, next_index, depth + 1};
  }
};

// An unprotected list of the steps' moves, names and positions.
SEXP list_steps(const Trail& trail);

}  // namespace rmpipp::codec
