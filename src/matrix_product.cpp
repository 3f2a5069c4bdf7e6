// The only file that includes Armadillo, which is slow to compile.
#define ARMA_64BIT_WORD
#include <RcppArmadillo/Lighter>

#include <complex>

#include "session/session.h"

namespace {

// Armadillo has no read-only view, so the caller keeps it const.
template <class T>
arma::Mat<T> view_of(const void* data, SEXP matrix) {
  return {static_cast<T*>(const_cast<void*>(data)), static_cast<arma::uword>(Rf_nrows(matrix)),
          static_cast<arma::uword>(Rf_ncols(matrix)), /*copy_aux_mem=*/false, /*strict=*/true};
}

template <class T>
void multiply(SEXP left, SEXP right, void* data, SEXP result) {
  const arma::Mat<T> a = view_of<T>(DATAPTR_RO(left), left);
  const arma::Mat<T> b = view_of<T>(DATAPTR_RO(right), right);
  arma::Mat<T> product = view_of<T>(data, result);
  if (a.is_finite() && b.is_finite()) {
    product = a * b;
    return;
  }
  // A BLAS may skip zeros, and so lose the NA in 0 * NA. `%*%` avoids it here too.
  product.zeros();
  for (arma::uword column = 0; column < b.n_cols; ++column) {
    for (arma::uword k = 0; k < a.n_cols; ++k) product.col(column) += a.col(k) * b(k, column);
  }
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_multiply(SEXP left, SEXP right) {
  return rmpipp::session::guarded([&]() -> SEXP {
    const SEXPTYPE type = TYPEOF(left);
    if ((type != REALSXP && type != CPLXSXP) || static_cast<SEXPTYPE>(TYPEOF(right)) != type ||
        Rf_ncols(left) != Rf_nrows(right)) {
      throw rmpipp::Error("The blocks of a matrix product do not fit together.");
    }
    const Rcpp::Shield<SEXP> result(Rf_allocMatrix(type, Rf_nrows(left), Rf_ncols(right)));
    if (type == REALSXP) {
      multiply<double>(left, right, REAL(result), result);
    } else {
      multiply<std::complex<double>>(left, right, COMPLEX(result), result);
    }
    return result;
  });
}
