// Send, receive, broadcast and allreduce Armadillo matrices and vectors from your own Rcpp code.
//
//   // [[Rcpp::depends(RcppArmadillo, rmpipp)]]
//   #include <rmpipp.h>
//
// Each function calls the R function that it names. So it works wherever that does (on a master,
// on slaves, in SPMD jobs), the other side may be R code, and the hang detector sees it. Errors
// unwind your C++ frames and reach R with their class. Call from R's thread only.
#ifndef RMPIPP_H
#define RMPIPP_H

#include <RcppArmadillo.h>

#include <algorithm>
#include <string>

namespace rmpipp {

constexpr int any_source = -1;
constexpr int any_tag = -1;

namespace detail {

// By name, so that errors and reports show which function it is.
template <class... Argument>
Rcpp::RObject call(const char* name, const Argument&... arguments) {
  const Rcpp::Language function("::", Rcpp::Symbol("rmpipp"), Rcpp::Symbol(name));
  const Rcpp::Shield<SEXP> rest(Rcpp::pairlist(arguments...));
  const Rcpp::Shield<SEXP> whole(Rf_lcons(function, rest));
  return Rcpp::Rcpp_fast_eval(whole, R_GlobalEnv);
}

// Fails on the way into a collective, and tells the other ranks, so that they do not wait.
[[noreturn]] inline void refuse(const char* name, int comm, const std::string& reason) {
  const Rcpp::Function forfeit("cpp_forfeit", Rcpp::Environment::namespace_env("rmpipp"));
  forfeit(name, comm, reason);
  Rcpp::stop(reason);
}

// A vector from R is a column.
template <class T>
T as_matrix(const Rcpp::RObject& value) {
  const bool is_numeric = Rf_isNumeric(value) == TRUE;
  if (!is_numeric || Rf_length(Rf_getAttrib(value, R_DimSymbol)) > 2) {
    Rcpp::stop("The message holds %s, not a numeric vector or matrix. Receive it in R.",
               is_numeric ? std::string("an array")
               : Rf_isFactor(value) == TRUE
                   ? "a factor"
                   : std::string("a value of type ") + Rf_type2char(TYPEOF(value)));
  }
  if (Rf_isMatrix(value) == FALSE) return Rcpp::as<arma::vec>(value);
  if (T::is_col && Rf_ncols(value) != 1) {
    Rcpp::stop("The message holds a matrix with %d columns. Receive it as an arma::mat.",
               Rf_ncols(value));
  }
  return Rcpp::as<arma::mat>(value);
}

}  // namespace detail

// mpi.comm.rank()
inline int rank(int comm = 1) { return Rcpp::as<int>(detail::call("mpi.comm.rank", comm)); }

// mpi.comm.size()
inline int size(int comm = 1) { return Rcpp::as<int>(detail::call("mpi.comm.size", comm)); }

// mpi.send.Robj(). R receives a matrix; an arma::vec is one with a single column.
inline void send(const arma::mat& x, int to, int tag = 0, int comm = 1) {
  detail::call("mpi.send.Robj", x, to, tag, comm);
}

// mpi.recv.Robj(). `T` is arma::mat or arma::vec, and takes the size of what was sent.
template <class T>
T receive(int from, int tag = 0, int comm = 1) {
  return detail::as_matrix<T>(detail::call("mpi.recv.Robj", from, tag, comm));
}

// mpi.bcast.Robj(). On the other ranks, `x` takes the size and values of the root's.
template <class T>
void broadcast(T& x, int root = 0, int comm = 1) {
  if (rank(comm) == root) {
    detail::call("mpi.bcast.Robj", x, root, comm);
  } else {
    x = detail::as_matrix<T>(detail::call("mpi.bcast.Robj", R_NilValue, root, comm));
  }
}

// mpi.allreduce(), element by element and in place. `op` is "sum", "prod", "max" or "min". All
// ranks must give as many elements; each keeps its own shape.
inline void allreduce(arma::mat& x, const std::string& op = "sum", int comm = 1) {
  if (op != "sum" && op != "prod" && op != "max" && op != "min") {
    detail::refuse("mpi.allreduce", comm,
                   "`op` must be \"sum\", \"prod\", \"max\" or \"min\", not \"" + op + "\".");
  }
  const int type_double = 2;
  const Rcpp::NumericVector values(x.begin(), x.end());
  const Rcpp::NumericVector total(detail::call("mpi.allreduce", values, type_double, op, comm));
  std::copy(total.begin(), total.end(), x.begin());
}

}  // namespace rmpipp

#endif
