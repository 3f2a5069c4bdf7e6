#pragma once

#include <Rinternals.h>

#include <string_view>
#include <utility>

#include "r/api/pin.h"
#include "r/codec/codec.h"
#include "r/codec/stream.h"

namespace rmpipp::codec {

// data.table's self-reference and the prototypes of S4 classes point at NULL, the R object, and
// do not count.
bool is_live_pointer(SEXP value);

// Looks through all that R's serializer would write of `value`. Forces the promises that closures
// mention, refuses a connection, and warns once of what will not work in another process. An object
// that can be packed passes, and is not packed.
void inspect(SEXP value, std::string_view name);

// A value that has been inspected and had its objects packed. Of the values that one call of the
// user's sends, only the first gives a warning.
class Prepared {
 public:
  Prepared(SEXP value, std::string_view name, Pool pool);

  // The very same, if it had nothing to pack.
  [[nodiscard]] SEXP value() const { return value_; }
  LargeVectors take_large_vectors() { return std::move(large_); }

 private:
  SEXP value_;
  Pin copy_;
  LargeVectors large_;
};

}  // namespace rmpipp::codec
