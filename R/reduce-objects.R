#' Combine R objects from all ranks
#'
#' Every rank of `comm` makes the call and gets the same result, to the last bit.
#'
#' With a named `op`, all numbers in `x` are reduced element by element, in one collective. The
#' result has the lists, names, dimensions and other attributes of `x`. These must be the same on
#' every rank, or all raise `rmpipp_mismatch`, with the first part that differs in `$path`.
#'
#' Integer and logical vectors give integers, unless a result is too large for one or some rank has
#' doubles there. A vector of more than 1024 numbers must be double on all ranks or on none.
#' The classes of \pkg{bit} and \pkg{bit64} need a function as `op`.
#'
#' With a function, the result is `Reduce(op, list(x0, x1, ...))` over the ranks' objects in rank
#' order. Rank 0 computes it, and holds all of them meanwhile. If `op` fails, every rank raises its
#' error.
#'
#' @param x For a named `op`, a numeric or logical vector or array, or a list of those, of such
#'   lists and of `NULL`, nested up to 5000 deep. For a function, any object that can be shipped.
#' @param op A string, `"sum"`, `"prod"`, `"max"` or `"min"`, or a function of two arguments.
#' @param comm A whole number: the communicator. `NULL` means the slaves' if there is one, else 0.
#' @return An object like `x`, or what `op` makes.
#' @seealso [mpi.allreduce()] for plain vectors, and `kmeans.R` in
#'   `system.file("examples", package = "rmpipp")`.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' moments <- function(x) list(n = nrow(x), sums = colSums(x), products = crossprod(x))
#' total <- function() mpi_allreduce(moments(as.matrix(cars[0:49 %% 3 == mpi.comm.rank(), ])))
#' mpi.bcast.Robj2slave(moments)
#' mpi.bcast.Robj2slave(total)
#' mpi.bcast.cmd(total())
#' total()
#'
#' mpi.bcast.cmd(mpi_allreduce(letters[mpi.comm.rank() + 1], paste))
#' mpi_allreduce("a", paste)
#' mpi.close.Rslaves()
#' }
mpi_allreduce <- function(x, op = "sum", comm = NULL) {
  if (is.function(op)) {
    fold_on_first_rank(x, op, cpp_default_comm(comm))
  } else {
    .Call(`_rmpipp_cpp_allreduce_object`, x, op, comm)
  }
}

# One rank folds for all, since `op` may draw random numbers or round otherwise on another host.
fold_on_first_rank <- function(x, op, comm) {
  own <- joining("mpi_allreduce", comm, list(x))
  operands <- cpp_collect_objects("operands", own, quote(x), 0L, comm)
  outcome <- NULL
  if (length(operands) > 0L) {
    outcome <- list(tryCatch(
      list(value = Reduce(op, operands)),
      error = function(error) list(error = portable_condition(error))
    ))
  }
  outcome <- c(outcome, cpp_collect_objects("total", outcome, quote(result), 0L, comm))[[1L]]
  if (!is.null(outcome$error)) stop(outcome$error)
  outcome$value
}
