#include "r/codec/attributes.h"

#include <cstring>

#include "r/api/r_api.h"

namespace rmpipp::codec {
namespace {

bool is_strings(SEXP value, R_xlen_t length) {
  return TYPEOF(value) == STRSXP && XLENGTH(value) == length;
}

bool dim_fits(SEXP dim, SEXP owner) {
  if (!Rf_isVector(owner) || TYPEOF(dim) != INTSXP || XLENGTH(dim) == 0) return false;
  double cells = 1;
  for (R_xlen_t i = 0; i < XLENGTH(dim); ++i) {
    if (INTEGER_ELT(dim, i) < 0) return false;
    cells *= INTEGER_ELT(dim, i);
  }
  return cells == static_cast<double>(XLENGTH(owner));
}

bool dimnames_fit(SEXP dimnames, SEXP dim) {
  if (dim == nullptr || TYPEOF(dimnames) != VECSXP || XLENGTH(dimnames) != XLENGTH(dim)) {
    return false;
  }
  bool any = false;
  for (R_xlen_t i = 0; i < XLENGTH(dim); ++i) {
    SEXP labels = VECTOR_ELT(dimnames, i);
    if (labels == R_NilValue) continue;
    if (!is_strings(labels, INTEGER_ELT(dim, i)) || XLENGTH(labels) == 0) return false;
    any = true;
  }
  return any;
}

bool class_fits(SEXP classes, SEXP owner) {
  if (TYPEOF(classes) != STRSXP || XLENGTH(classes) == 0) return false;
  for (R_xlen_t i = 0; TYPEOF(owner) != INTSXP && i < XLENGTH(classes); ++i) {
    if (std::strcmp(R_CHAR(STRING_ELT(classes, i)), "factor") == 0) return false;
  }
  return true;
}

// R stores 1, 2, ..., n in a short form, but may leave them as they are if they are ALTREP.
bool counts_rows(SEXP row_names) {
  for (R_xlen_t i = 0; i < XLENGTH(row_names); ++i) {
    if (INTEGER_ELT(row_names, i) != i + 1) return false;
  }
  return XLENGTH(row_names) > 2;
}

// `dim` is set if it comes before this attribute.
bool is_settable(SEXP owner, SEXP symbol, SEXP value, SEXP dim) {
  static SEXP comment = Rf_install("comment");
  if (symbol == R_NamesSymbol) {
    return Rf_isVector(owner) && is_strings(value, XLENGTH(owner)) &&
           (dim == nullptr || XLENGTH(dim) > 1);
  }
  if (symbol == R_ClassSymbol) return class_fits(value, owner);
  if (symbol == R_DimSymbol) return dim_fits(value, owner);
  if (symbol == R_DimNamesSymbol) return dimnames_fit(value, dim);
  if (symbol == R_RowNamesSymbol) {
    return TYPEOF(value) == STRSXP ||
           (TYPEOF(value) == INTSXP && !has_attributes(value) && !counts_rows(value));
  }
  return symbol != R_TspSymbol && symbol != comment && TYPEOF(symbol) == SYMSXP &&
         value != R_NilValue;
}

}  // namespace

AttributeSummary summarise_attributes(SEXP owner) {
  AttributeSummary summary;
  summary.settable = (TYPEOF(owner) == S4SXP) == static_cast<bool>(Rf_isS4(owner));
  SEXP dim = nullptr;
  for_each_attribute(owner, [&](SEXP symbol, SEXP value) {
    ++summary.count;
    summary.settable = summary.settable && is_settable(owner, symbol, value, dim);
    if (symbol == R_DimSymbol) dim = value;
    if (symbol == R_NamesSymbol) summary.names = value;
  });
  return summary;
}

}  // namespace rmpipp::codec
