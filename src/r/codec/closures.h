// What a closure takes with it. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <vector>

namespace rmpipp::codec {

// True for an environment that travels as its name: global, base, empty, package or namespace.
bool travels_by_name(SEXP environment);

// R tells of a promise only as a variable. So one from `...` becomes dot_symbol() in a frame of its
// own, which is unprotected.
SEXP dot_symbol();
SEXP frame_for(SEXP promise);

// Adds the variables that `closure` mentions, other than its arguments, perhaps repeatedly.
// `..1` and the like count as `...`.
void find_mentions(SEXP closure, std::vector<SEXP>& mentions);

// Adds the variables in a formula.
void find_terms(SEXP formula, std::vector<SEXP>& mentions);

// True for get(), as.formula() and the like, by which code reaches variables that it does not name.
bool looks_up_names(SEXP symbol);

// If the mentions from `first` on include eval(), adds the variables in the calls that they name in
// `environment`.
void find_quoted_mentions(SEXP environment, std::size_t first, std::vector<SEXP>& mentions);

// Adds the arguments in `environment` that the caller gave as a mere name. Forcing any other could
// run code that was only meant to be quoted.
void find_aliases(SEXP environment, std::vector<SEXP>& mentions);

}  // namespace rmpipp::codec
