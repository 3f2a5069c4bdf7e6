table_sizes <- list2env(list(comm = 10L, request = 2000L, status = 2000L))

#' Sizes of the tables of communicators, requests and statuses
#'
#' The tables grow as needed, so any number can be used without these functions. They keep the
#' sizes that scripts ask for and read back, which start at 10, 2000 and 2000.
#'
#' @param newmaxsize Whole number: the new size. A smaller one is ignored.
#' @return The `maxsize` functions give an integer. The `realloc` functions give, invisibly, `1L`
#'   if the size grew and else `NULL`.
#' @examples
#' mpi.realloc.request(5000)
#' mpi.request.maxsize()
#' mpi.realloc.status(5000)
#' mpi.realloc.comm(20)
#' c(mpi.status.maxsize(), mpi.comm.maxsize())
#' @export
mpi.comm.maxsize <- function() table_sizes$comm

#' @rdname mpi.comm.maxsize
#' @export
mpi.request.maxsize <- function() table_sizes$request

#' @rdname mpi.comm.maxsize
#' @export
mpi.status.maxsize <- function() table_sizes$status

#' @rdname mpi.comm.maxsize
#' @export
mpi.realloc.comm <- function(newmaxsize) grow_table("comm", newmaxsize)

#' @rdname mpi.comm.maxsize
#' @export
mpi.realloc.request <- function(newmaxsize) grow_table("request", newmaxsize)

#' @rdname mpi.comm.maxsize
#' @export
mpi.realloc.status <- function(newmaxsize) grow_table("status", newmaxsize)

grow_table <- function(table, newmaxsize) {
  size <- check_whole(newmaxsize)
  if (size <= table_sizes[[table]]) {
    return(invisible())
  }
  table_sizes[[table]] <- size
  invisible(1L)
}
