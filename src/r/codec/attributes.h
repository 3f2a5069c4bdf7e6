#pragma once

#include <Rinternals.h>

#include <cstddef>

namespace rmpipp::codec {

struct AttributeSummary {
  std::size_t count = 0;
  // Rf_setAttrib() checks and adjusts some attributes. True if it would leave these as they are.
  bool settable = true;
  SEXP names = nullptr;
};

AttributeSummary summarise_attributes(SEXP owner);

inline bool is_connection(SEXP value) {
  return TYPEOF(value) == INTSXP && Rf_inherits(value, "connection");
}

// From utils::hashtab(). R makes its pointer work again in another process.
inline bool is_hash_table(SEXP value) {
  return TYPEOF(value) == VECSXP && XLENGTH(value) == 1 && Rf_inherits(value, "hashtab") &&
         TYPEOF(VECTOR_ELT(value, 0)) == EXTPTRSXP &&
         TYPEOF(R_ExternalPtrProtected(VECTOR_ELT(value, 0))) == VECSXP;
}

}  // namespace rmpipp::codec
