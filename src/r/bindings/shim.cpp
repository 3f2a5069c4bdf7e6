// The shim package loads this library a second time, under the name Rmpi (see R/shim.R).
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>
#include <Rinternals.h>

#include <array>

extern "C" {

SEXP mpi_initialize();
SEXP mpi_finalize();

// NOLINTNEXTLINE(readability-identifier-naming): R looks for this name.
attribute_visible void R_init_Rmpi(DllInfo* library) {
  static const std::array<R_CallMethodDef, 3> kRoutines{{
      {"mpi_initialize", reinterpret_cast<DL_FUNC>(reinterpret_cast<void (*)()>(&mpi_initialize)),
       0},
      {"mpi_finalize", reinterpret_cast<DL_FUNC>(reinterpret_cast<void (*)()>(&mpi_finalize)), 0},
      {nullptr, nullptr, 0},
  }};
  R_registerRoutines(library, nullptr, kRoutines.data(), nullptr, nullptr);
  R_useDynamicSymbols(library, FALSE);
}
}
