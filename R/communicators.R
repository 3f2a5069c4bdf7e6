#' Ask about a communicator
#'
#' A communicator is a group of ranks, known by a number. Number 0 holds the processes that were
#' started together, and `mpi.spawn.Rslaves()` puts the master and its slaves in number 1.
#'
#' @inheritParams mpi.send
#' @return
#' * `mpi.comm.rank()`: this process's rank, an integer from 0.
#' * `mpi.comm.size()`: the number of ranks, or 0 if `comm` is not in use.
#' * `mpi.comm.is.null()`: `TRUE` if `comm` is not in use, else `FALSE`.
#' * `mpi.comm.c2f()`: the integer by which Fortran code, or `MPI_Comm_f2c()` in C, knows `comm`.
#'   On a slave it needs `options(rmpipp.supervise = FALSE)` before the spawn.
#' * `mpi.comm.set.errhandler()`: `1L`. It changes nothing, since MPI's errors are always R errors.
#' @examples
#' mpi.comm.size()
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.comm.size()
#' mpi.remote.exec(mpi.comm.rank())
#' mpi.comm.set.errhandler()
#' mpi.comm.c2f(0)
#' mpi.close.Rslaves()
#' }
#' mpi.comm.is.null(1)
#' @export
mpi.comm.rank <- function(comm = 1) {
  .Call(`_rmpipp_cpp_comm_rank`, comm)
}

#' @rdname mpi.comm.rank
#' @export
mpi.comm.size <- function(comm = 1) {
  size <- .Call(`_rmpipp_cpp_comm_size`, comm)
  if (size > 0L) size else 0
}

#' @rdname mpi.comm.rank
#' @export
mpi.comm.is.null <- function(comm) {
  cpp_comm_size(comm) == 0L
}

#' @rdname mpi.comm.rank
#' @export
mpi.comm.c2f <- function(comm = 1) {
  handle <- cpp_comm_facts(comm)$fortran_handle
  if (cpp_launch_facts()$slave && cpp_comm_facts(1L)$supervised) {
    abort(
      "MPI does not run in a supervised slave's R, so its compiled code cannot use a communicator.",
      details = "Set options(rmpipp.supervise = FALSE) before mpi.spawn.Rslaves()."
    )
  }
  handle
}

#' @rdname mpi.comm.rank
#' @export
mpi.comm.set.errhandler <- function(comm = 1) {
  cpp_comm_rank(comm)
  1L
}

#' Copy and release communicators
#'
#' Every rank of `comm` makes the call. A copy has the same ranks, and its messages stay apart from
#' the original's. `mpi.comm.disconnect()` also cuts the tie to processes that were spawned, so
#' that each side can end without the other.
#'
#' In a start-up profile, as in Rmpi's `Rprofile`, `mpi.comm.dup(0, 1)` also makes the other ranks
#' the slaves of rank 0, without supervisors.
#'
#' @inheritParams mpi.send
#' @param newcomm Whole number that is not in use: the copy's number.
#' @return `1L`.
#' @examples
#' \donttest{
#' mpi.comm.dup(0, 5)
#' mpi.comm.size(5)
#' mpi.comm.free(5)
#' mpi.comm.dup(0, 5)
#' mpi.comm.disconnect(5)
#' }
#' @export
mpi.comm.dup <- function(comm, newcomm) {
  newcomm <- joining("mpi.comm.dup", comm, check_whole(newcomm))
  if (is_rmpi_profile_dup(comm, newcomm)) {
    adopt_for_rmpi_profile()
  } else {
    cpp_duplicate_comm(comm, newcomm)
  }
  1L
}

#' @rdname mpi.comm.dup
#' @export
mpi.comm.free <- function(comm = 1) {
  cpp_release_comm(comm, FALSE)
  1L
}

#' @rdname mpi.comm.dup
#' @export
mpi.comm.disconnect <- function(comm = 1) {
  cpp_release_comm(comm, TRUE)
  1L
}

#' End the whole job at once
#'
#' Asks MPI to kill every process of the job, this one included. The job's exit status is not 0.
#'
#' @inheritParams mpi.send
#' @return It does not return.
#' @examples
#' give_up_unless <- function(ok) if (!ok) mpi.abort(0)
#' give_up_unless(dir.exists(tempdir()))
#' @export
mpi.abort <- function(comm = 1) {
  cpp_abort_job(comm)
}

#' Names of hosts
#'
#' @inheritParams mpi.send
#' @param short `TRUE` or `FALSE`: whether to drop the domain from the name.
#' @return
#' * `mpi.get.processor.name()`: this host's name.
#' * `mpi.hostinfo()`: `NULL`, invisibly. It prints the host, the rank and the size of `comm`.
#' * `lamhosts()`: an integer vector of ranks, named by their hosts. They are those of communicator
#'   1 if there are slaves, and else those of communicator 0.
#' @examples
#' mpi.get.processor.name()
#' \donttest{
#' mpi.hostinfo(0)
#' lamhosts()
#' }
#' @export
mpi.get.processor.name <- function(short = TRUE) {
  name <- Sys.info()[["nodename"]]
  if (check_flag(short)) sub("[.].*", "", name) else name
}

#' @rdname mpi.get.processor.name
#' @export
mpi.hostinfo <- function(comm = 1) {
  cat(sprintf(
    "\tHost: %s \tRank(ID): %d \tof Size: %d on comm %d \n",
    mpi.get.processor.name(), mpi.comm.rank(comm), cpp_comm_size(comm), comm
  ))
}

#' @rdname mpi.get.processor.name
#' @export
lamhosts <- function() {
  hosts <- if (!mpi.comm.is.null(1L)) cpp_comm_hosts(1L)
  if (length(hosts) == 0L) hosts <- cpp_comm_hosts(0L)
  if (length(hosts) == 0L) {
    return(stats::setNames(mpi.comm.rank(0L), mpi.get.processor.name(short = FALSE)))
  }
  stats::setNames(seq_along(hosts) - 1L, hosts)
}
