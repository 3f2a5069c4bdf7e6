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

inline Rcpp::Function exported(const char* name) {
  return Rcpp::Environment::namespace_env("rmpipp")[name];
}

}  // namespace detail

// mpi.comm.rank()
inline int rank(int comm = 1) { return Rcpp::as<int>(detail::exported("mpi.comm.rank")(comm)); }

// mpi.comm.size()
inline int size(int comm = 1) { return Rcpp::as<int>(detail::exported("mpi.comm.size")(comm)); }

// mpi.send.Robj(). R receives a matrix; an arma::vec is one with a single column.
inline void send(const arma::mat& x, int to, int tag = 0, int comm = 1) {
  detail::exported("mpi.send.Robj")(x, to, tag, comm);
}

// mpi.recv.Robj(). `T` is arma::mat or arma::vec, and takes the size of what was sent.
template <class T>
T receive(int from, int tag = 0, int comm = 1) {
  const Rcpp::RObject value = detail::exported("mpi.recv.Robj")(from, tag, comm);
  return Rcpp::as<T>(value);
}

// mpi.bcast.Robj(). On the other ranks, `x` takes the size and values of the root's.
template <class T>
void broadcast(T& x, int root = 0, int comm = 1) {
  const Rcpp::Function bcast = detail::exported("mpi.bcast.Robj");
  if (rank(comm) == root) {
    bcast(x, root, comm);
    return;
  }
  const Rcpp::RObject value = bcast(R_NilValue, root, comm);
  x = Rcpp::as<T>(value);
}

// mpi.allreduce(), element by element and in place. `op` is "sum", "prod", "max" or "min". All
// ranks must give as many elements; each keeps its own shape.
inline void allreduce(arma::mat& x, const std::string& op = "sum", int comm = 1) {
  if (op != "sum" && op != "prod" && op != "max" && op != "min") {
    Rcpp::stop("`op` must be \"sum\", \"prod\", \"max\" or \"min\", not \"%s\".", op);
  }
  const int type_double = 2;
  const Rcpp::NumericVector values(x.begin(), x.end());
  const Rcpp::NumericVector total =
      detail::exported("mpi.allreduce")(values, type_double, op, comm);
  std::copy(total.begin(), total.end(), x.begin());
}

}  // namespace rmpipp

#endif
