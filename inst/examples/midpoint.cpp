// [[Rcpp::depends(RcppArmadillo)]]
#include <RcppArmadillo.h>

#include <numeric>

// One rank's share of the midpoint rule for 4 / (1 + x^2) on [0, 1]: every `ranks`-th interval.
// [[Rcpp::export(rng = false)]]
double midpoint_share(int intervals, int rank, int ranks) {
  if (rank >= intervals) return 0;
  const arma::vec x = (arma::regspace(rank, ranks, intervals - 1) + 0.5) / intervals;
  const arma::vec heights = 4 / (1 + arma::square(x));
  // A long double keeps the rounding of many small terms out of the last digits.
  return static_cast<double>(std::accumulate(heights.begin(), heights.end(), 0.0L) / intervals);
}
