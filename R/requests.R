# MPI_UNDEFINED in Open MPI.
undefined <- -32766L

#' Complete nonblocking sends and receives
#'
#' The `wait` functions return when the operations are complete, and the `test` functions return
#' at once. Completing a receive fills its buffer and frees its request number. Numbers that are
#' not in use are skipped. Both kinds raise `rmpipp_slave_died` if the slave that they wait for has
#' died.
#'
#' The `all` functions describe request `i` in status `i`. The `some` functions use statuses 0, 1,
#' and so on, in the order of `indices`. A cancelled request must still be completed; only a
#' receive that has no message yet is really cancelled.
#'
#' @param request Whole number from 0: the request given to [mpi.isend()], [mpi.irecv()] or
#'   [mpi.isend.Robj()].
#' @param count Whole number: requests 0 to `count - 1` are looked at.
#' @param status Whole number from 0: the status that describes the completed operation.
#' @return
#' * `mpi.wait()`, `mpi.waitall()`, `mpi.cancel()`: `NULL`, invisibly.
#' * `mpi.test()`, `mpi.testall()`, `mpi.test.cancelled()`: `TRUE` or `FALSE`.
#' * `mpi.waitany()`: the number of the completed request.
#' * `mpi.testany()`: a list of that number, `index`, and `flag`, which is `FALSE` if none is ready.
#' * `mpi.waitsome()`, `mpi.testsome()`: a list of `count` and the requests' numbers, `indices`.
#'
#' A number or count is `-32766L` if there is no request to complete.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' rows <- list(double(2), double(2))
#' for (i in 1:2) mpi.irecv(rows[[i]], 2, source = i, tag = 0, request = i - 1)
#' mpi.testall(2)
#' mpi.test(0)
#' mpi.testany(2)
#' mpi.testsome(2)
#' mpi.bcast.cmd(mpi.send(runif(2), 2, 0, 0))
#' mpi.waitany(2)
#' mpi.waitsome(2)
#' mpi.waitall(2)
#' rows
#'
#' mpi.irecv(double(1), 2, source = 1, tag = 5, request = 0)
#' mpi.cancel(0)
#' mpi.wait(0)
#' mpi.test.cancelled()
#' mpi.close.Rslaves()
#' }
#' @export
mpi.wait <- function(request, status = 0) {
  .Call(`_rmpipp_cpp_complete_request`, request, status, TRUE)
  invisible()
}

#' @rdname mpi.wait
#' @export
mpi.test <- function(request, status = 0) {
  .Call(`_rmpipp_cpp_complete_request`, request, status, FALSE)
}

#' @rdname mpi.wait
#' @export
mpi.waitall <- function(count) {
  cpp_complete_all(count, TRUE)
  invisible()
}

#' @rdname mpi.wait
#' @export
mpi.testall <- function(count) {
  cpp_complete_all(count, FALSE)
}

#' @rdname mpi.wait
#' @export
mpi.waitany <- function(count, status = 0) {
  cpp_complete_any(count, status, TRUE)
}

#' @rdname mpi.wait
#' @export
mpi.testany <- function(count, status = 0) {
  index <- cpp_complete_any(count, status, FALSE)
  list(index = if (is.na(index)) undefined else index, flag = !is.na(index))
}

#' @rdname mpi.wait
#' @export
mpi.waitsome <- function(count) {
  completed_some(cpp_complete_some(count, TRUE))
}

#' @rdname mpi.wait
#' @export
mpi.testsome <- function(count) {
  completed_some(cpp_complete_some(count, FALSE))
}

completed_some <- function(indices) {
  list(count = if (is.null(indices)) undefined else length(indices), indices = indices)
}

#' @rdname mpi.wait
#' @export
mpi.cancel <- function(request) {
  cpp_cancel_request(request)
}

#' @rdname mpi.wait
#' @export
mpi.test.cancelled <- function(status = 0) {
  cpp_status_cancelled(status)
}
