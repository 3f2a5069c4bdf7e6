#' apply() on the slaves
#'
#' `mpi.parApply()` is [apply()]. `mpi.parRapply()` and `mpi.parCapply()` apply `FUN` to the rows or
#' the columns of a matrix, and join the values end to end.
#'
#' @inheritSection mpi.apply Errors and deaths
#' @inheritParams mpi.parLapply
#' @param X An array, a matrix or a data frame.
#' @param MARGIN The dimensions to keep, as numbers or names.
#' @return For `mpi.parApply()`, what [apply()] gives. For the other two the same, except that a
#'   matrix is flattened into a vector. A result that holds an error is a list.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.parApply(Titanic, c("Class", "Survived"), sum)
#' x <- matrix(1:6, nrow = 3)
#' mpi.parRapply(x, sum)
#' mpi.parCapply(x, range)
#' mpi.close.Rslaves()
#' }
mpi.parApply <- function(X, MARGIN, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                         comm = 1) {
  fun <- match.fun(FUN)
  apply_to_margin(X, MARGIN, fun, dots_values(...), job.num, apply.seq, comm, "mpi.parApply")
}

#' @rdname mpi.parApply
#' @export
mpi.iparApply <- function(X, MARGIN, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_to_margin(X, MARGIN, fun, dots_values(...), job.num, apply.seq, comm, "mpi.iparApply")
}

#' @rdname mpi.parApply
#' @export
mpi.parRapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          comm = 1) {
  fun <- match.fun(FUN)
  apply_to_lines(X, 1L, fun, dots_values(...), job.num, apply.seq, comm, "mpi.parRapply")
}

#' @rdname mpi.parApply
#' @export
mpi.iparRapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_to_lines(X, 1L, fun, dots_values(...), job.num, apply.seq, comm, "mpi.iparRapply")
}

#' @rdname mpi.parApply
#' @export
mpi.parCapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          comm = 1) {
  fun <- match.fun(FUN)
  apply_to_lines(X, 2L, fun, dots_values(...), job.num, apply.seq, comm, "mpi.parCapply")
}

#' @rdname mpi.parApply
#' @export
mpi.iparCapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_to_lines(X, 2L, fun, dots_values(...), job.num, apply.seq, comm, "mpi.iparCapply")
}

# apply() itself cuts the slices and, in a second pass, shapes the values, so the result follows
# its rules for dimensions and names in every version of R.
apply_to_margin <- function(x, margin, fun, args, jobs, replay, comm, call) {
  if (length(dim(x)) == 0L) refuse("X", "an array, a matrix or a data frame", x)
  if (is.data.frame(x)) x <- as.matrix(x)
  slices <- list()
  apply(x, margin, function(slice) {
    slices[[length(slices) + 1L]] <<- slice
    NULL
  })
  values <- apply_in_blocks(slices, fun, args, jobs, replay, comm, call)
  simplify <- !has_failure(values)
  done <- 0L
  apply(x, margin, function(slice) values[[done <<- done + 1L]], simplify = simplify)
}

apply_to_lines <- function(x, margin, fun, args, jobs, replay, comm, call) {
  if (length(dim(x)) != 2L) refuse("X", "a matrix or a data frame", x)
  result <- apply_to_margin(x, margin, fun, args, jobs, replay, comm, call)
  if (is.matrix(result)) c(result) else result
}
