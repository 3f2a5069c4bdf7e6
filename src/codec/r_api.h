// What differs between the versions of R's C interface.
#pragma once

#include <Rinternals.h>
#include <Rversion.h>

#include <type_traits>

namespace rmpipp::codec {

#if R_VERSION >= R_Version(4, 5, 0)
inline bool has_attributes(SEXP value) { return ANY_ATTRIB(value) != 0; }
inline SEXP parent_of(SEXP environment) { return R_ParentEnv(environment); }
inline SEXP environment_of(SEXP closure) { return R_ClosureEnv(closure); }
inline SEXP formals_of(SEXP closure) { return R_ClosureFormals(closure); }
#else
inline bool has_attributes(SEXP value) { return ATTRIB(value) != R_NilValue; }
inline SEXP parent_of(SEXP environment) { return ENCLOS(environment); }
inline SEXP environment_of(SEXP closure) { return CLOENV(closure); }
inline SEXP formals_of(SEXP closure) { return FORMALS(closure); }
#endif

// Asks for the first cell of the attributes to be cached, where R shows its address.
inline void prefetch_attributes([[maybe_unused]] SEXP owner) {
#if R_VERSION < R_Version(4, 6, 0)
  __builtin_prefetch(ATTRIB(owner));
#endif
}

// Calls `visit(symbol, value)` for each attribute as it is stored, so row names stay compact.
template <class Visit>
void for_each_attribute(SEXP owner, Visit&& visit) {
#if R_VERSION >= R_Version(4, 6, 0)
  R_mapAttrib(
      owner,
      [](SEXP symbol, SEXP value, void* data) -> SEXP {
        (*static_cast<std::remove_reference_t<Visit>*>(data))(symbol, value);
        return nullptr;
      },
      &visit);
#else
  for (SEXP cell = ATTRIB(owner); cell != R_NilValue; cell = CDR(cell)) visit(TAG(cell), CAR(cell));
#endif
}

}  // namespace rmpipp::codec
