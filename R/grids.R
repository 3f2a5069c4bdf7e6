#' Arrange ranks in a grid
#'
#' Every rank of `commold` calls `mpi.cart.create()`, with the same `dims` and `periods`. Ranks keep
#' their order, and the last coordinate varies fastest. Ranks beyond the grid get no communicator.
#' `mpi.dims.create()` proposes extents that are as even as possible.
#'
#' @param commold Whole number: the communicator whose ranks are arranged.
#' @param dims Whole numbers: the extent of each dimension. `mpi.dims.create()` fills in the zeros.
#' @param periods Logical vector: whether each dimension wraps round.
#' @param reorder `TRUE` or `FALSE`. Ranks keep their order either way, as MPI allows.
#' @param commcart Whole number that is not in use: the grid's communicator.
#' @param nnodes Whole number: how many ranks the grid is to have.
#' @param ndims Whole number: how many dimensions, at most 1000.
#' @return `mpi.cart.create()` gives `1L`, and `mpi.dims.create()` an integer vector of extents.
#' @seealso [mpi.cart.get()] for finding one's way in a grid.
#' @examples
#' \donttest{
#' mpi.dims.create(12, 2)
#' mpi.cart.create(0, dims = c(1, 1), periods = c(TRUE, FALSE), commcart = 3)
#' mpi.comm.free(3)
#' }
#' @export
mpi.cart.create <- function(commold = 1, dims, periods, reorder = FALSE, commcart = 3) {
  size <- cpp_comm_facts(commold)$size
  joining("mpi.cart.create", commold, {
    if (!is_whole_vector(dims, min = 1) || length(dims) == 0L) {
      refuse("dims", "whole numbers from 1", dims)
    }
    if (prod(dims) > size) {
      abort(sprintf(
        "The grid needs %.0f ranks, but communicator %d has %d.", prod(dims), commold, size
      ))
    }
    if (length(periods) != length(dims)) refuse("periods", "as long as `dims`", periods)
    periods <- vapply(periods, check_flag, NA, "periods")
    check_flag(reorder)
    commcart <- check_whole(commcart)
  })
  cpp_create_grid(commold, commcart, dims, periods)
  1L
}

#' @rdname mpi.cart.create
#' @export
mpi.dims.create <- function(nnodes, ndims, dims = integer(ndims)) {
  nnodes <- check_whole(nnodes, min = 1)
  ndims <- check_whole(ndims, min = 1, max = 1000)
  if (!is_whole_vector(dims, min = 0) || length(dims) != ndims) {
    refuse("dims", sprintf("%d whole numbers from 0", ndims), dims)
  }
  fixed <- prod(dims[dims > 0])
  if (nnodes %% fixed != 0 || (all(dims > 0) && fixed != nnodes)) {
    abort(sprintf("No grid of %d ranks has the extents %s.", nnodes, toString(dims[dims > 0])))
  }
  cpp_balance_grid(nnodes, dims)
}

#' Find one's way in a grid
#'
#' Coordinates count from 0, and dimensions from 1.
#'
#' @param comm Whole number: a communicator made by [mpi.cart.create()].
#' @param maxdims Whole number: at least the number of dimensions. It can be left out.
#' @param rank Whole number: a rank in the grid.
#' @param coords Whole numbers, one for each dimension. They wrap round in a periodic one.
#' @param direction Whole number: the dimension along which to shift.
#' @param disp Whole number: how far to shift; negative for towards lower coordinates.
#' @return
#' * `mpi.cartdim.get()`: the number of dimensions.
#' * `mpi.cart.get()`: a list of the integer vectors `dims`, `periods` and this rank's `coords`.
#' * `mpi.cart.coords()`, `mpi.cart.rank()`: the coordinates of a rank, and the reverse.
#' * `mpi.cart.shift()`: the rank to receive from and the rank to send to. Beyond an edge that does
#'   not wrap round, that is [mpi.proc.null()].
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mpi.cart.create(1, 3, TRUE))
#' mpi.cart.create(1, 3, TRUE)
#' mpi.cart.get(3, mpi.cartdim.get())
#' mpi.cart.shift(3, direction = 1, disp = 1)
#' mpi.cart.rank(3, mpi.cart.coords(3, 2, 1))
#' mpi.bcast.cmd(mpi.comm.free(3))
#' mpi.comm.free(3)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.cart.get <- function(comm = 3, maxdims) {
  grid <- grid_of(comm, maxdims)
  list(dims = grid$dims, periods = as.integer(grid$periods), coords = coords_at(grid, grid$rank))
}

#' @rdname mpi.cart.get
#' @export
mpi.cartdim.get <- function(comm = 3) {
  length(grid_of(comm)$dims)
}

#' @rdname mpi.cart.get
#' @export
mpi.cart.coords <- function(comm = 3, rank, maxdims) {
  grid <- grid_of(comm, maxdims)
  coords_at(grid, check_whole(rank, max = grid$size - 1L))
}

#' @rdname mpi.cart.get
#' @export
mpi.cart.rank <- function(comm = 3, coords) {
  grid <- grid_of(comm)
  if (!is_whole_vector(coords) || length(coords) != length(grid$dims)) {
    refuse("coords", sprintf("%d whole numbers", length(grid$dims)), coords)
  }
  rank <- rank_at(grid, coords)
  if (rank == mpi.proc.null()) {
    abort(sprintf(
      "The coordinates (%s) are outside the %s grid.",
      toString(coords), paste(grid$dims, collapse = " x ")
    ))
  }
  rank
}

#' @rdname mpi.cart.get
#' @export
mpi.cart.shift <- function(comm = 3, direction, disp) {
  grid <- grid_of(comm)
  along <- seq_along(grid$dims) == check_whole(direction, min = 1, max = length(grid$dims))
  shift <- along * as.double(check_whole(disp, min = -.Machine$integer.max))
  here <- coords_at(grid, grid$rank)
  c(rank_at(grid, here - shift), rank_at(grid, here + shift))
}

grid_of <- function(comm, maxdims) {
  grid <- cpp_comm_facts(comm)
  if (length(grid$dims) == 0L) {
    abort(sprintf("Communicator %d is not a grid. Make one with mpi.cart.create().", comm))
  }
  if (!missing(maxdims)) check_whole(maxdims, min = length(grid$dims))
  grid$strides <- rev(cumprod(rev(c(grid$dims[-1L], 1L))))
  grid
}

coords_at <- function(grid, rank) {
  as.integer(rank %/% grid$strides %% grid$dims)
}

rank_at <- function(grid, coords) {
  if (any(!grid$periods & (coords < 0 | coords >= grid$dims))) {
    return(mpi.proc.null())
  }
  as.integer(sum(coords %% grid$dims * grid$strides))
}

is_whole_vector <- function(x, min = -.Machine$integer.max, max = .Machine$integer.max) {
  is.numeric(x) && !anyNA(x) && all(x == trunc(x) & x >= min & x <= max)
}
