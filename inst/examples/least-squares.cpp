// Least squares over rows that are spread over all ranks. See least-squares.R.

// [[Rcpp::depends(RcppArmadillo, rmpipp)]]
#include <rmpipp.h>

// The triangular factor of a QR decomposition. It stands for all the rows that went into it.
static arma::mat condense(const arma::mat& rows) {
  arma::mat q;
  arma::mat r;
  if (!arma::qr_econ(q, r, rows)) Rcpp::stop("The QR decomposition failed.");
  return r;
}

// Every rank calls this with its own rows, and gets the fit to all of them. Only small triangular
// factors travel, and they are as accurate as lm(), which the normal equations would not be.
// [[Rcpp::export]]
Rcpp::List least_squares(const arma::mat& x, const arma::vec& y) {
  arma::mat factor = condense(arma::join_rows(x, y));
  arma::vec coefficients;
  if (rmpipp::rank() == 0) {
    for (int slave = 1; slave < rmpipp::size(); ++slave) {
      factor = condense(arma::join_cols(factor, rmpipp::receive<arma::mat>(slave)));
    }
    const arma::span terms(0, x.n_cols - 1);
    coefficients = arma::solve(arma::trimatu(factor(terms, terms)), factor(terms, x.n_cols));
  } else {
    rmpipp::send(factor, 0);
  }
  rmpipp::broadcast(coefficients);

  const arma::vec residuals = y - x * coefficients;
  arma::vec totals = {arma::dot(residuals, residuals), static_cast<double>(x.n_rows)};
  rmpipp::allreduce(totals);
  return Rcpp::List::create(
      Rcpp::Named("coefficients") = Rcpp::NumericVector(coefficients.begin(), coefficients.end()),
      Rcpp::Named("sigma") = std::sqrt(totals[0] / (totals[1] - static_cast<double>(x.n_cols))));
}
