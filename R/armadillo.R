#' Use rmpipp from C++ with Armadillo
#'
#' The header `rmpipp.h` lets your own Rcpp code move `arma::mat` and `arma::vec` between ranks.
#' Put `// [[Rcpp::depends(RcppArmadillo, rmpipp)]]` and `#include <rmpipp.h>` at the top of a file,
#' or list both packages under `LinkingTo`. Your code needs neither MPI's headers nor its library.
#'
#' | In namespace `rmpipp` | Does what this does |
#' |---|---|
#' | `int rank(comm = 1)` | [mpi.comm.rank()] |
#' | `int size(comm = 1)` | [mpi.comm.size()] |
#' | `void send(x, to, tag = 0, comm = 1)` | [mpi.send.Robj()] |
#' | `T receive<T>(from, tag = 0, comm = 1)` | [mpi.recv.Robj()] |
#' | `void broadcast(x, root = 0, comm = 1)` | [mpi.bcast.Robj()], into `x` |
#' | `void allreduce(x, op = "sum", comm = 1)` | [mpi.allreduce()], in place |
#'
#' `op` is `"sum"`, `"prod"`, `"max"` or `"min"`. For `allreduce()` all ranks must give as many
#' elements; their shapes are not compared. `any_source` and `any_tag` are wildcards. A vector
#' from R arrives as a column. Anything but numbers is an error, and so is a matrix of several
#' columns for an `arma::vec`.
#'
#' These calls go through the R functions, at the cost of one copy on each side. So they work on
#' slaves, the other side may be R code, and the hang detector and the profiler see them. An error
#' unwinds your C++ frames and reaches R with its class. Call them from R's thread only.
#'
#' @examples
#' # Least squares over rows that are spread over all ranks. least-squares.R beside it runs it.
#' writeLines(readLines(system.file("examples", "least-squares.cpp", package = "rmpipp")))
#' @name rmpipp-armadillo
NULL
