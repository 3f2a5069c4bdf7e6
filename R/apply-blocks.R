#' lapply(), sapply() and replicate() on the slaves
#'
#' These cut their input into `job.num` blocks. With the default of one block a slave, block `i`
#' goes to slave `i`, so [mpi.setup.rngstream()] makes the results repeatable. With more blocks,
#' each goes to the next free slave.
#'
#' @inheritSection mpi.apply Errors and deaths
#' @inheritSection mpi.apply Repeating a run
#' @inheritParams mpi.apply
#' @param job.num The number of blocks, from 1 upwards. A fraction is dropped.
#' @param simplify `TRUE`, `FALSE` or `"array"`, as for [sapply()]. A result that holds an error is
#'   never simplified, so that the other elements keep their types.
#' @param USE.NAMES `TRUE` to name the result after a character `X` that has no names.
#' @param n The number of times to evaluate `expr`. A fraction is dropped, as by [replicate()].
#' @param expr An expression. It sees the caller's local variables and the slave's global ones.
#' @return What [lapply()], [sapply()] or [replicate()] gives.
#' @seealso [mpi.parApply()] for arrays.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.parLapply(c(a = 1, b = 4, c = 9), sqrt)
#' mpi.parSapply(iris[1:4], quantile, probs = c(0.1, 0.9))
#' mpi.setup.rngstream(1)
#' mpi.parReplicate(6, mean(rnorm(100)))
#' mpi.close.Rslaves()
#' }
mpi.parLapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          comm = 1) {
  fun <- match.fun(FUN)
  apply_in_blocks(X, fun, dots_values(...), job.num, apply.seq, comm, "mpi.parLapply")
}

#' @rdname mpi.parLapply
#' @export
mpi.iparLapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_in_blocks(X, fun, dots_values(...), job.num, apply.seq, comm, "mpi.iparLapply")
}

#' @rdname mpi.parLapply
#' @export
mpi.parSapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                          simplify = TRUE, USE.NAMES = TRUE, comm = 1) {
  fun <- match.fun(FUN)
  values <- apply_in_blocks(X, fun, dots_values(...), job.num, apply.seq, comm, "mpi.parSapply")
  like_sapply(values, X, simplify, USE.NAMES)
}

#' @rdname mpi.parLapply
#' @export
mpi.iparSapply <- function(X, FUN, ..., job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                           simplify = TRUE, USE.NAMES = TRUE, comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  values <- apply_in_blocks(X, fun, dots_values(...), job.num, apply.seq, comm, "mpi.iparSapply")
  like_sapply(values, X, simplify, USE.NAMES)
}

#' @rdname mpi.parLapply
#' @export
mpi.parReplicate <- function(n, expr, job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                             simplify = TRUE, comm = 1) {
  fun <- expression_function(substitute(expr), parent.frame())
  values <- apply_in_blocks(
    integer(check_count(n)), fun, list(), job.num, apply.seq, comm, "mpi.parReplicate"
  )
  simplify_values(values, simplify)
}

#' @rdname mpi.parLapply
#' @export
mpi.iparReplicate <- function(n, expr, job.num = mpi.comm.size(comm) - 1, apply.seq = NULL,
                              simplify = TRUE, comm = 1, sleep = 0.01) {
  fun <- expression_function(substitute(expr), parent.frame())
  values <- apply_in_blocks(
    integer(check_count(n)), fun, list(), job.num, apply.seq, comm, "mpi.iparReplicate"
  )
  simplify_values(values, simplify)
}

like_sapply <- function(values, x, simplify, use_names) {
  if (check_flag(use_names, "USE.NAMES") && is.character(x) && is.null(names(values))) {
    names(values) <- x
  }
  simplify_values(values, simplify)
}

simplify_values <- function(values, simplify) {
  if (isFALSE(simplify) || length(values) == 0L || has_failure(values)) {
    return(values)
  }
  simplify2array(values, higher = identical(simplify, "array"))
}

has_failure <- function(values) {
  any(vapply(values[vapply(values, is.object, NA)], is_failure, NA))
}

# A function that ignores its arguments and evaluates `code` below `env`.
expression_function <- function(code, env) {
  eval(call("function", as.pairlist(alist(... = )), code), env) # nolint: spaces_inside_linter.
}
