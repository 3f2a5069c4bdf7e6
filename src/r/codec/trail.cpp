#include "r/codec/trail.h"

#include <array>

namespace rmpipp::codec {
namespace {

constexpr std::array kMoveNames = {"start",  "element", "attribute", "slot",   "environment",
                                   "parent", "formals", "body",      "caller", "pack"};

SEXP name_of(const Trail& step) {
  if (TYPEOF(step.label) == SYMSXP) return PRINTNAME(step.label);
  const bool named = TYPEOF(step.label) == STRSXP && step.index < XLENGTH(step.label);
  return named ? STRING_ELT(step.label, step.index) : R_BlankString;
}

}  // namespace

SEXP list_steps(const Trail& trail) {
  std::array fields = {"move", "name", "position", ""};
  SEXP steps = PROTECT(Rf_mkNamed(VECSXP, fields.data()));
  SEXP moves = SET_VECTOR_ELT(steps, 0, Rf_allocVector(STRSXP, trail.depth));
  SEXP names = SET_VECTOR_ELT(steps, 1, Rf_allocVector(STRSXP, trail.depth));
  SEXP positions = SET_VECTOR_ELT(steps, 2, Rf_allocVector(REALSXP, trail.depth));
  for (const Trail* step = &trail; step->before != nullptr; step = step->before) {
    const int at = step->depth - 1;
    SET_STRING_ELT(moves, at, Rf_mkChar(kMoveNames.at(static_cast<std::size_t>(step->move))));
    SET_STRING_ELT(names, at, name_of(*step));
    REAL(positions)[at] = static_cast<double>(step->index + 1);
  }
  UNPROTECT(1);
  return steps;
}

}  // namespace rmpipp::codec
