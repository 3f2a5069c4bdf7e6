#' Broadcast, gather and scatter R objects
#'
#' Every rank of `comm` makes the call. If one rank cannot ship its object, all raise an error.
#'
#' @inheritParams mpi.send
#' @param obj Any R object. For `mpi.scatter.Robj()`, a list or vector with an element for each
#'   rank. Only the sender's matters in a broadcast or scatter.
#' @param rank,root Whole number: the rank that sends a broadcast or scatter, or gets a gather.
#' @param ... `simplify = FALSE` keeps the gathered objects in a list.
#' @return
#' * `mpi.bcast.Robj()`: the object; invisibly on the sender.
#' * `mpi.scatter.Robj()`: this rank's element.
#' * `mpi.gather.Robj()`, `mpi.allgather.Robj()`: the objects in the order of the ranks, simplified
#'   as by [sapply()] unless that would lose a class. Single dates, factors and the like become one
#'   vector of their class. `mpi.gather.Robj()` gives `NULL` on ranks other than `root`.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(start <- mpi.bcast.Robj())
#' mpi.bcast.Robj(as.Date("2024-02-28"))
#'
#' mpi.bcast.cmd(days <- mpi.scatter.Robj())
#' mpi.scatter.Robj(list(0, 1, 2))
#'
#' mpi.bcast.cmd(mpi.gather.Robj(start + days))
#' mpi.gather.Robj(as.Date("2024-02-28"))
#' mpi.bcast.cmd(mpi.allgather.Robj("slave"))
#' mpi.allgather.Robj("master")
#' mpi.close.Rslaves()
#' }
#' @export
mpi.bcast.Robj <- function(obj = NULL, rank = 0, comm = 1) {
  objects <- joining("mpi.bcast.Robj", comm, {
    if (.Call(`_rmpipp_cpp_is_root`, rank, "rank", comm)) list(obj)
  })
  got <- .Call(`_rmpipp_cpp_collect_objects`, "bcast", objects, substitute(obj), rank, comm)
  if (length(got) == 0L) invisible(obj) else got[[1L]]
}

#' @rdname mpi.bcast.Robj
#' @export
mpi.gather.Robj <- function(obj = NULL, root = 0, comm = 1, ...) {
  joining("mpi.gather.Robj", comm, {
    is_root <- .Call(`_rmpipp_cpp_is_root`, root, "root", comm)
    simplify <- simplify_argument(...)
    objects <- if (root >= 0L) list(obj)
  })
  got <- .Call(`_rmpipp_cpp_collect_objects`, "gather", objects, substitute(obj), root, comm)
  if (is_root) simplify_gathered(got, simplify)
}

#' @rdname mpi.bcast.Robj
#' @export
mpi.allgather.Robj <- function(obj = NULL, comm = 1) {
  objects <- joining("mpi.allgather.Robj", comm, list(obj))
  simplify_gathered(
    .Call(`_rmpipp_cpp_collect_objects`, "allgather", objects, substitute(obj), NULL, comm)
  )
}

#' @rdname mpi.bcast.Robj
#' @export
mpi.scatter.Robj <- function(obj = NULL, root = 0, comm = 1) {
  objects <- joining("mpi.scatter.Robj", comm, {
    if (.Call(`_rmpipp_cpp_is_root`, root, "root", comm)) one_for_each(obj, count_peers(comm))
  })
  got <- .Call(`_rmpipp_cpp_collect_objects`, "scatter", objects, substitute(obj), root, comm)
  if (root >= 0L) got[[1L]]
}

#' Give each slave its own piece of a list
#'
#' The master alone makes this call. Slave `i` gets `obj[[i]]` as a global variable with the name
#' that `obj` has on the master, and gets it again if it is restarted.
#'
#' @inheritParams mpi.send
#' @param obj A variable that holds a list with one element for each slave.
#' @return `NULL`, invisibly.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' part <- split(cars, cars$speed > 15)
#' mpi.scatter.Robj2slave(part)
#' mpi.remote.exec(nrow(part))
#' mpi.close.Rslaves()
#' }
#' @export
mpi.scatter.Robj2slave <- function(obj, comm = 1) {
  slaves <- pool_size(comm)
  if (!is.list(obj) || length(obj) != slaves) {
    refuse("obj", sprintf("a list with an element for each of the %d slaves", slaves), obj)
  }
  name <- name_to_ship(substitute(obj))
  command_id <- cpp_ship_pieces(comm, name, one_for_each(obj, slaves))
  replies <- lapply(cpp_await(comm, command_id, TRUE, Inf, "mpi.scatter.Robj2slave"), open_reply)
  failures <- Filter(function(reply) reply$outcome != "value", replies)
  if (length(failures) > 0L) raise_reply_errors(failures)
  invisible()
}

# The ranks that give or get a piece.
count_peers <- function(comm) {
  facts <- cpp_comm_facts(comm)
  if (facts$remote_size > 0L) facts$remote_size else facts$size
}

one_for_each <- function(obj, ranks) {
  if (!(is.list(obj) || is.atomic(obj) || is.expression(obj)) || length(obj) < ranks) {
    refuse("obj", sprintf("a list with an element for each of the %d ranks", ranks), obj)
  }
  if (length(obj) > ranks) {
    warn(sprintf("Only the first %d of the %.0f elements are scattered.", ranks, length(obj)))
  }
  lapply(seq_len(ranks), function(i) obj[[i]])
}

simplify_argument <- function(simplify = TRUE, USE.NAMES = TRUE, ...) {
  if (...length() > 0L) abort("`...` takes only `simplify` and `USE.NAMES`.")
  if (identical(simplify, "array")) simplify else check_flag(simplify)
}

simplify_gathered <- function(objects, simplify = TRUE) {
  if (isFALSE(simplify)) {
    return(objects)
  }
  is_bare <- function(x) !is.object(x) && (is.null(x) || is.atomic(x) || is.list(x))
  if (all(vapply(objects, is_bare, NA))) {
    return(simplify2array(objects, higher = identical(simplify, "array")))
  }
  classes <- class(objects[[1L]])
  is_alike <- function(x) is.atomic(x) && length(x) == 1L && identical(class(x), classes)
  if (!all(vapply(objects, is_alike, NA))) {
    return(objects)
  }
  joined <- do.call(c, objects)
  if (identical(class(joined), classes)) joined else objects
}
