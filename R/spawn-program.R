#' Start any MPI program
#'
#' `mpi.comm.spawn()` starts copies of a program and joins them to this process by an
#' intercommunicator. A spawned R finds the other end with `mpi.comm.get.parent()`. Both sides then
#' call `mpi.intercomm.merge()` to get an ordinary communicator.
#'
#' These communicators are *plain*: they carry what a C program would send and expect (`MPI_INT`,
#' `MPI_DOUBLE`, `MPI_CHAR` and `MPI_BYTE`), so ranks are not checked against each other. In a
#' collective on an intercommunicator, the root gives -4 (`MPI_ROOT`) as the root, and the other
#' side gives the root's rank.
#'
#' If the program is an R that uses rmpipp, a wait for a process that has left raises
#' `rmpipp_deadlock`. Its message counts the parent as rank 0, and the spawned processes from 1.
#' Each side stays in [mpi.finalize()] until the other has freed these communicators or has ended
#' too. Each rank has to make its collectives there from R. If some make them from C, spawn under
#' `options(rmpipp.check = FALSE)`. Then, as with any other program, the hang detector cannot see
#' into these communicators.
#'
#' On a busy host, Open MPI can hang in a spawn that follows the end of a spawned program. The job
#' then ends at `rmpipp.spawn_timeout`. R programs that use rmpipp guard against this; in others,
#' a short sleep after `MPI_Finalize()` makes it unlikely.
#'
#' @param slave String: the program's path, or its name on the `PATH`. If it is `R`, `Rscript` or
#'   a script, it gets this R's library paths.
#' @param slavearg Character vector: its arguments.
#' @param nslaves Whole number: how many copies.
#' @param info Whole number: an info object with settings for MPI, such as `host` or `wdir`.
#'   See [mpi.info.create()]. Number 0 need not exist.
#' @param root Must be 0: the calling process spawns alone.
#' @param intercomm Whole number: the intercommunicator.
#' @param quiet `TRUE` or `FALSE`: whether to leave out the line that reports the spawn.
#' @param high `TRUE` or `FALSE`: whether this side's ranks come after the other side's.
#' @param comm Whole number: the communicator to make or ask about.
#' @return
#' * `mpi.comm.spawn()`: the number of processes started.
#' * `mpi.comm.get.parent()`, `mpi.intercomm.merge()`: `1L`. If this process was not spawned,
#'   `comm` stays unused.
#' * `mpi.comm.remote.size()`: the number of ranks on the other side.
#' * `mpi.comm.test.inter()`: `1L` for an intercommunicator, else `0L`.
#' @examples
#' \donttest{
#' child <- tempfile(fileext = ".R")
#' writeLines(c(
#'   "library(rmpipp)",
#'   "done <- c(mpi.comm.get.parent(2), mpi.intercomm.merge(2, TRUE, 3), mpi.comm.disconnect(2))",
#'   "done <- c(mpi.reduce(21, comm = 3), mpi.comm.disconnect(3))",
#'   "mpi.quit()"
#' ), child)
#' mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), child, nslaves = 2)
#' mpi.comm.remote.size(2)
#' mpi.comm.test.inter(2)
#' mpi.intercomm.merge(2, FALSE, 3)
#' mpi.comm.disconnect(2)
#' mpi.reduce(0, comm = 3)
#' mpi.comm.disconnect(3)
#' }
#' @export
mpi.comm.spawn <- function(slave, slavearg = character(0), nslaves = mpi.universe.size(), info = 0,
                           root = 0, intercomm = 2, quiet = FALSE) {
  slave <- path.expand(check_string(slave))
  if (!(is.null(slavearg) || is.atomic(slavearg)) || anyNA(slavearg)) {
    refuse("slavearg", "a character vector without NA", slavearg)
  }
  nslaves <- check_whole(nslaves, min = 1)
  if (check_whole(root) != 0L) refuse("root", "0, since this process spawns alone", root)
  quiet <- check_flag(quiet)
  settings <- if (check_whole(info) == 0L) c(character(), infos[["0"]]) else info_settings(info)
  keys <- as.character(names(settings))
  if (!any(grepl("host|^wdir$|^path$", keys))) check_program(slave)
  is_r <- may_be_r(slave)
  command <- c(if (is_r) with_r_settings(slave) else slave, as.character(slavearg))
  cpp_spawn_program(command, nslaves, keys, settings, intercomm, is_r && option("check"))
  if (!quiet) cat(sprintf("\t%d slaves are spawned successfully. 0 failed.\n", nslaves))
  nslaves
}

# A script may be one for R, or start one. `env` would take a path with "=" for a setting.
may_be_r <- function(program) {
  path <- find_program(program)
  is_script <- !is.na(path) && file.access(path, 4L) == 0L &&
    identical(readBin(path, "raw", 2L), charToRaw("#!"))
  (is_script || basename(program) %in% c("R", "Rscript", "env")) &&
    !grepl("=", program, fixed = TRUE)
}

# A spawned R has to find the same packages as this one, the Rmpi shim above all. For the second
# variable, see src/engine/plain/shadow.h.
with_r_settings <- function(program) {
  if (identical(find_program(program), file.path(".", program))) program <- file.path(".", program)
  libraries <- paste0("R_LIBS=", paste(.libPaths(), collapse = ":"))
  c("env", libraries, if (option("check")) "RMPIPP_PARENT_LISTENS=1", program)
}

# Where MPI finds it, or NA.
find_program <- function(program) {
  folders <- c(strsplit(Sys.getenv("PATH"), ":")[[1L]], ".")
  paths <- if (grepl("/", program, fixed = TRUE)) program else file.path(folders, program)
  paths[file.access(paths, 1L) == 0L & !dir.exists(paths)][1L]
}

# MPI hangs or ends the job if the program is missing.
check_program <- function(program) {
  if (is.na(find_program(program))) {
    abort(
      sprintf("Cannot spawn %s: there is no such executable file.", deparse(program)),
      "rmpipp_spawn_error",
      details = "Give its full path, and check that it may be executed."
    )
  }
}

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.get.parent <- function(comm = 2) {
  cpp_get_parent(comm)
  1L
}

#' @rdname mpi.comm.spawn
#' @export
mpi.intercomm.merge <- function(intercomm = 2, high = 0, comm = 1) {
  check_intercomm(intercomm)
  cpp_merge_comm(intercomm, check_flag(high), comm)
  1L
}

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.remote.size <- function(comm = 2) {
  check_intercomm(comm)$remote_size
}

#' @rdname mpi.comm.spawn
#' @export
mpi.comm.test.inter <- function(comm = 2) {
  as.integer(cpp_comm_facts(comm)$remote_size > 0L)
}

check_intercomm <- function(comm) {
  facts <- cpp_comm_facts(comm)
  if (facts$remote_size == 0L) {
    abort(
      sprintf("Communicator %d is not an intercommunicator.", comm),
      details = "mpi.comm.spawn() and mpi.comm.get.parent() make one."
    )
  }
  facts
}
