// Looks through values for the user's code, whose global variables R/find-globals.R then finds.
#include <Rcpp/Lightest>
#include <unordered_set>
#include <vector>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/closures.h"
#include "r/codec/nesting.h"

using namespace rmpipp;

namespace {

// Runs no R code, so all that it finds stays reachable from the value.
struct CodeSearch {
  std::vector<SEXP> code;
  std::vector<SEXP> classes;
  std::vector<SEXP> quoted;
  std::vector<SEXP> recorded;
  std::unordered_set<SEXP> seen;
  std::unordered_set<SEXP> seen_recorded;
  int records = 0;  // how many lists with a class, such as a fit, hold the value being visited

  void visit(SEXP value, bool in_object, int depth) {
    codec::check_depth(depth);
    if (Rf_isObject(value)) note_classes(value);
    switch (TYPEOF(value)) {
      case CLOSXP:
        // Objects of one class share their methods' code, and one of them tells enough.
        if (seen.insert(in_object ? R_ClosureExpr(value) : value).second) code.push_back(value);
        break;
      case LANGSXP:
        if (!Rf_inherits(value, "formula")) return note_quoted(value, depth);
        if (seen.insert(value).second) code.push_back(value);
        break;
      case SYMSXP:
        return note_quoted(value, depth);
      case EXPRSXP:
      case VECSXP:
        records += Rf_isObject(value) ? 1 : 0;
        for (R_xlen_t i = 0; ALTREP(value) == 0 && i < XLENGTH(value); ++i) {
          visit(VECTOR_ELT(value, i), in_object, depth + 1);
        }
        records -= Rf_isObject(value) ? 1 : 0;
        break;
      case ENVSXP:
        if (!codec::travels_by_name(value) && seen.insert(value).second) visit_frame(value, depth);
        break;
      default:
        break;
    }
  }

  void visit_frame(SEXP environment, int depth) {
    SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
      const Binding binding = binding_of(symbol, environment);
      if (binding.state == Binding::State::value) visit(binding.value, true, depth + 1);
    }
    UNPROTECT(1);
  }

  void note_quoted(SEXP part, int depth) {
    codec::check_depth(depth);
    if (TYPEOF(part) == SYMSXP && LENGTH(PRINTNAME(part)) > 0 &&
        (records > 0 ? seen_recorded : seen).insert(part).second) {
      (records > 0 ? recorded : quoted).push_back(PRINTNAME(part));
    }
    for (; TYPEOF(part) == LANGSXP || TYPEOF(part) == LISTSXP; part = CDR(part)) {
      note_quoted(CAR(part), depth + 1);
    }
  }

  void note_classes(SEXP object) {
    SEXP names = Rf_getAttrib(object, R_ClassSymbol);
    for (R_xlen_t i = 0; TYPEOF(names) == STRSXP && i < XLENGTH(names); ++i) {
      if (seen.insert(STRING_ELT(names, i)).second) classes.push_back(STRING_ELT(names, i));
    }
  }
};

SEXP to_strings(const std::vector<SEXP>& words) {
  SEXP strings = Rf_allocVector(STRSXP, static_cast<R_xlen_t>(words.size()));
  for (R_xlen_t i = 0; i < XLENGTH(strings); ++i) SET_STRING_ELT(strings, i, words[i]);
  return strings;
}

// A promise of a constant, of a function or of a variable that is not lazy runs no code.
bool is_lazy(SEXP symbol, SEXP environment, int aliases) {
  constexpr int kMostAliases = 50;  // a default argument may name itself
  while (environment != R_EmptyEnv && !R_existsVarInFrame(environment, symbol)) {
    environment = parent_of(environment);
  }
  if (environment == R_EmptyEnv) return true;
  const Binding binding = binding_of(symbol, environment);
  if (binding.state != Binding::State::delayed) {
    return binding.state == Binding::State::active;
  }
  // A package's promises only load its objects.
  if (environment != R_GlobalEnv && codec::travels_by_name(environment)) return false;
  if (environment == R_GlobalEnv || aliases > kMostAliases) return true;
  if (TYPEOF(binding.code) == SYMSXP)
    return is_lazy(binding.code, binding.environment, aliases + 1);
  return TYPEOF(binding.code) == LANGSXP && CAR(binding.code) != Rf_install("function");
}

}  // namespace

// True if reading the variable would run the user's code: an active binding or a waiting promise.
// [[Rcpp::export(rng = false)]]
bool cpp_is_lazy(SEXP symbol, SEXP environment) {
  bool lazy = false;
  with_r([&] { lazy = is_lazy(symbol, environment, 0); });
  return lazy;
}

// The functions and formulas in `value`, its lists and its environments; then their classes; then
// the names in its other calls, outside and inside lists that have a class.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_code(SEXP value) {
  CodeSearch search;
  return with_r([&] {
    search.visit(value, false, 0);
    SEXP found = PROTECT(Rf_allocVector(VECSXP, 4));
    const auto codes = static_cast<R_xlen_t>(search.code.size());
    SEXP list = SET_VECTOR_ELT(found, 0, Rf_allocVector(VECSXP, codes));
    for (R_xlen_t i = 0; i < codes; ++i) SET_VECTOR_ELT(list, i, search.code[i]);
    SET_VECTOR_ELT(found, 1, to_strings(search.classes));
    SET_VECTOR_ELT(found, 2, to_strings(search.quoted));
    SET_VECTOR_ELT(found, 3, to_strings(search.recorded));
    UNPROTECT(1);
    return found;
  });
}
