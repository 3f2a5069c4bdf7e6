#' Combine numbers from all ranks
#'
#' Every rank of `comm` makes the call, with the same length, `type` and `op`. If they differ, all
#' ranks raise an error of class `rmpipp_mismatch`. An integer `NA` or overflow gives `NA`.
#'
#' @inheritParams mpi.send
#' @param x Numeric vector, combined element by element. With `type = 1` it must hold integers.
#' @param type Whole number: 1 for integer and 2 for double.
#' @param op String: the operation. `"maxloc"` and `"minloc"` also tell which rank has the extreme,
#'   the lowest one in a tie.
#' @param dest Whole number: the rank that gets the result.
#' @param algorithm String: `"native"`, `"reduce_bcast"`, `"recursive_doubling"`, `"ring"`,
#'   `"rabenseifner"`, `"two_level"` (within hosts, then between them) or `"auto"`. All give every
#'   rank the same bits. `"native"` is MPI's choice, except for up to 2 KiB and for long
#'   vectors on one host, where rmpipp has quicker ways. `"auto"` times the others once for each
#'   communicator and size class and keeps the quickest, so it may round differently from run to
#'   run. See [mpi_tune()]. Without the option, `RMPIPP_ALLREDUCE` sets the default.
#' @return A vector as long as `x`, without attributes. For `"maxloc"` and `"minloc"` it is twice as
#'   long, with value and rank by turns. `mpi.reduce()` gives zeros on ranks other than `dest`.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mpi.reduce(c(1, mpi.comm.rank())))
#' mpi.reduce(c(0, 0))
#'
#' mpi.bcast.cmd(mpi.allreduce(10 * mpi.comm.rank(), op = "maxloc"))
#' mpi.allreduce(0, op = "maxloc")
#' mpi.close.Rslaves()
#' }
#' @export
mpi.reduce <- function(x, type = 2, op = c("sum", "prod", "max", "min", "maxloc", "minloc"),
                       dest = 0, comm = 1) {
  .Call(`_rmpipp_cpp_reduce`, x, type, op, dest, comm)
}

#' @rdname mpi.reduce
#' @export
mpi.allreduce <- function(x, type = 2, op = c("sum", "prod", "max", "min", "maxloc", "minloc"),
                          comm = 1, algorithm = getOption("rmpipp.allreduce", "native")) {
  .Call(`_rmpipp_cpp_allreduce`, x, type, op, comm, if (!missing(algorithm)) algorithm)
}

#' Wait for all ranks
#'
#' Returns when every rank of `comm` has called it.
#'
#' @inheritParams mpi.send
#' @return `1L`.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mpi.barrier())
#' mpi.barrier()
#' mpi.close.Rslaves()
#' }
#' @export
mpi.barrier <- function(comm = 1) {
  .Call(`_rmpipp_cpp_barrier`, comm)
}
