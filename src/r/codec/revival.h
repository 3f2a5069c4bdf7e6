// What does not work as R's reader leaves it. A stand-in has yet to be unpacked. A data.table lacks
// its self-reference and its spare column slots, so set() fails on it and `:=` inside a function
// changes a copy. In R 4.2, the first use of a hash table goes wrong. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <string_view>

namespace rmpipp::codec {

// The readers look out for these and for kStandInClass, so that other values need no second pass.
constexpr std::string_view kSelfReference = ".internal.selfref";
constexpr std::string_view kHashTableClass = "hashtab";

// Gives `value`, which must be newly read, with a working object in the place of each of those. No
// column is copied. A data.table stays as it is if that package is not installed. A stand-in that
// cannot be unpacked stays too, and the R error for it holds the value.
SEXP revive(SEXP value);

}  // namespace rmpipp::codec
