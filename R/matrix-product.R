#' Multiply two matrices on the slaves
#'
#' `mpi.parMM(A, B)` gives `A %*% B`. The larger matrix is cut into blocks (`A` by rows, `B` by
#' columns), and each slave multiplies its blocks with the other matrix, in C++ and in the memory
#' where they arrived. `NA`, `NaN` and dimnames come out as they do from `%*%`, which itself
#' multiplies the blocks that have numbers that are not finite.
#'
#' @param A,B Numeric, logical or complex matrices. If either is a vector, the master
#'   multiplies them itself, since that is quicker than sending them.
#' @param job.num Whole number of blocks. With more blocks than slaves, the load is balanced.
#' @param comm Whole number of the communicator that has the slaves.
#' @param sleep Ignored, since waiting costs no CPU. `mpi.iparMM()` is otherwise the same.
#' @return A double or complex matrix. A block that fails, as for lack of memory, is an
#'   `rmpipp_slave_error`.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.parMM(matrix(1:6, 3), matrix(1:4, 2))
#' mpi.close.Rslaves()
#' }
#' @export
mpi.parMM <- function(A, B, job.num = mpi.comm.size(comm) - 1, comm = 1) {
  pool_size(comm)
  blocks <- check_count(job.num, min = 1)
  left <- check_factor(A)
  right <- check_factor(B)
  if (!is.matrix(left) || !is.matrix(right)) {
    return(multiply_here(left, right))
  }
  if (ncol(left) != nrow(right)) refuse_factors(left, right)
  type <- if (is.complex(left) || is.complex(right)) "complex" else "double"
  multiply_in_blocks(with_storage(left, type), with_storage(right, type), blocks, comm)
}

#' @rdname mpi.parMM
#' @export
mpi.iparMM <- function(A, B, comm = 1, sleep = 0.01) {
  mpi.parMM(A, B, comm = comm)
}

multiply_in_blocks <- function(left, right, blocks, comm) {
  product <- left[, 0L, drop = FALSE] %*% right[0L, , drop = FALSE]
  if (length(product) == 0L || ncol(left) == 0L) {
    return(product)
  }

  if (length(left) >= length(right)) {
    rows <- parallel::splitIndices(nrow(left), min(blocks, nrow(left)))
    pieces <- lapply(rows, function(i) left[i, , drop = FALSE])
    parts <- multiply_pieces(pieces, times_right, right, comm)
    for (k in seq_along(rows)) product[rows[[k]], ] <- parts[[k]]
  } else {
    columns <- parallel::splitIndices(ncol(right), min(blocks, ncol(right)))
    pieces <- lapply(columns, function(j) right[, j, drop = FALSE])
    parts <- multiply_pieces(pieces, times_left, left, comm)
    for (k in seq_along(columns)) product[, columns[[k]]] <- parts[[k]]
  }
  product
}

# A matrix has no place for a "try-error", so a block that fails is an error.
multiply_pieces <- function(pieces, times, other, comm) {
  job <- new_job(times, list(other), stop_on_error = TRUE)
  run <- run_job(job, pieces, queued_plan(as.list(seq_along(pieces))), comm, "mpi.parMM")
  if (length(run$failed) > 0L) stop(element_error(run))
  run$values
}

times_right <- function(block, right) {
  product <- cpp_multiply(block, right)
  # Only R's own loop is sure to choose between NA and NaN as it does on the master.
  if (is.null(product)) block %*% right else product
}

times_left <- function(block, left) times_right(left, block)

check_factor <- function(value, name = deparse(substitute(value))) {
  if (!(is.numeric(value) || is.logical(value) || is.complex(value))) {
    refuse(name, "a numeric, logical or complex matrix", value)
  }
  if (is.object(value)) unclass(value) else value
}

with_storage <- function(value, type) {
  if (typeof(value) != type) storage.mode(value) <- type
  value
}

# `%*%` has many rules for whether a vector is a row or a column.
multiply_here <- function(left, right) {
  tryCatch(left %*% right, error = function(error) refuse_factors(left, right))
}

refuse_factors <- function(left, right) {
  size <- function(value, side, noun) {
    if (is.matrix(value)) counted(dim(value)[[side]], noun) else counted(length(value), "element")
  }
  abort(sprintf(
    "`A` has %s but `B` has %s; they must be as many.",
    size(left, 2L, "column"), size(right, 1L, "row")
  ))
}
