// A data.table that R has merely unserialized lacks its self-reference and its spare column slots,
// so set() fails on it and `:=` inside a function changes a copy. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <string_view>

namespace rmpipp::codec {

// The readers look out for this attribute, so that other values need no second pass.
constexpr std::string_view kSelfReference = ".internal.selfref";

// Gives `value`, which must be newly read, with a working data.table in the place of each one in
// it. No column is copied. Nothing changes if the package data.table is not installed.
SEXP revive_data_tables(SEXP value);

}  // namespace rmpipp::codec
