#' Multiply two matrices on the slaves
#'
#' `mpi.parMM(A, B)` gives `A %*% B`. The larger matrix is cut into blocks (`A` by rows, `B` by
#' columns), and each slave multiplies its blocks with the other matrix, in C++ and in the memory
#' where they arrived. `NA`, `NaN` and dimnames come out as they do from `%*%`.
#'
#' @param A,B Numeric, logical or complex matrices. A vector counts as a row or a column, as it
#'   does for `%*%`.
#' @param job.num Whole number of blocks. With more blocks than slaves, the load is balanced.
#' @param comm Whole number of the communicator that has the slaves.
#' @param sleep Ignored, since waiting costs no CPU. `mpi.iparMM()` is otherwise the same.
#' @return A double or complex matrix.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.parMM(matrix(1:6, 3), matrix(1:4, 2))
#' mpi.close.Rslaves()
#' }
#' @export
mpi.parMM <- function(A, B, job.num = mpi.comm.size(comm) - 1, comm = 1) {
  pool_size(comm)
  blocks <- check_whole(job.num, min = 1)
  factors <- conform_factors(check_factor(A), check_factor(B))
  left <- factors$left
  right <- factors$right
  product <- left[, 0L, drop = FALSE] %*% right[0L, , drop = FALSE]
  if (length(product) == 0L || ncol(left) == 0L) {
    return(product)
  }

  if (length(left) >= length(right)) {
    rows <- parallel::splitIndices(nrow(left), min(blocks, nrow(left)))
    pieces <- lapply(rows, function(i) left[i, , drop = FALSE])
    parts <- mpi.parLapply(pieces, times_right, right, job.num = length(rows), comm = comm)
    for (k in seq_along(rows)) product[rows[[k]], ] <- parts[[k]]
  } else {
    columns <- parallel::splitIndices(ncol(right), min(blocks, ncol(right)))
    pieces <- lapply(columns, function(j) right[, j, drop = FALSE])
    parts <- mpi.parLapply(pieces, times_left, left, job.num = length(columns), comm = comm)
    for (k in seq_along(columns)) product[, columns[[k]]] <- parts[[k]]
  }
  product
}

#' @rdname mpi.parMM
#' @export
mpi.iparMM <- function(A, B, comm = 1, sleep = 0.01) {
  mpi.parMM(A, B, comm = comm)
}

times_right <- function(block, right) cpp_multiply(block, right)

times_left <- function(block, left) cpp_multiply(left, block)

check_factor <- function(value, name = deparse(substitute(value))) {
  if (!(is.numeric(value) || is.logical(value) || is.complex(value)) || length(dim(value)) > 2L) {
    refuse(name, "a numeric, logical or complex matrix", value)
  }
  if (is.object(value)) unclass(value) else value
}

# Two matrices of one type that can be multiplied.
conform_factors <- function(left, right) {
  if (!is.matrix(left)) {
    inner <- if (is.matrix(right)) nrow(right) else length(right)
    left <- if (length(left) == inner) matrix(left, nrow = 1L) else matrix(left, ncol = 1L)
  }
  if (!is.matrix(right)) {
    right <- if (length(right) == ncol(left)) matrix(right, ncol = 1L) else matrix(right, nrow = 1L)
  }
  if (ncol(left) != nrow(right)) {
    abort(sprintf(
      "`A` has %d columns but `B` has %d rows; they must be as many.", ncol(left), nrow(right)
    ))
  }
  type <- if (is.complex(left) || is.complex(right)) "complex" else "double"
  if (typeof(left) != type) storage.mode(left) <- type
  if (typeof(right) != type) storage.mode(right) <- type
  list(left = left, right = right)
}
