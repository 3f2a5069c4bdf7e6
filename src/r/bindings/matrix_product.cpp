// The only file that includes Armadillo, which is slow to compile.
#define ARMA_64BIT_WORD
#include <RcppArmadillo/Lighter>

#include <complex>

#include "base/error.h"

namespace {

// Armadillo has no read-only view, so the caller keeps it const.
template <class T>
arma::Mat<T> view_of(const void* data, SEXP matrix) {
  return {static_cast<T*>(const_cast<void*>(data)), static_cast<arma::uword>(Rf_nrows(matrix)),
          static_cast<arma::uword>(Rf_ncols(matrix)), /*copy_aux_mem=*/false, /*strict=*/true};
}

template <class T>
bool multiply(SEXP left, SEXP right, void* data, SEXP result) {
  const arma::Mat<T> a = view_of<T>(DATAPTR_RO(left), left);
  const arma::Mat<T> b = view_of<T>(DATAPTR_RO(right), right);
  if (!a.is_finite() || !b.is_finite()) return false;
  arma::Mat<T> product = view_of<T>(data, result);
  product = a * b;
  return true;
}

}  // namespace

// NULL unless all numbers are finite: a BLAS may skip zeros, and so lose the NA in 0 * NA.
// [[Rcpp::export(rng = false)]]
SEXP cpp_multiply(SEXP left, SEXP right) {
  const SEXPTYPE type = TYPEOF(left);
  if ((type != REALSXP && type != CPLXSXP) || static_cast<SEXPTYPE>(TYPEOF(right)) != type ||
      Rf_ncols(left) != Rf_nrows(right)) {
    throw rmpipp::Error("The blocks of a matrix product do not fit together.");
  }
  const Rcpp::Shield<SEXP> result(Rf_allocMatrix(type, Rf_nrows(left), Rf_ncols(right)));
  const bool is_done = type == REALSXP
                           ? multiply<double>(left, right, REAL(result), result)
                           : multiply<std::complex<double>>(left, right, COMPLEX(result), result);
  return is_done ? SEXP{result} : R_NilValue;
}
