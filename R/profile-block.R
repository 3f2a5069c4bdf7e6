#' Profile a block of code on all ranks
#'
#' Runs `expr` and records, on every rank, the time spent computing, serializing, transferring and
#' waiting, for each call and each line. It needs no shared file system.
#'
#' On a master it covers the master and its slaves. Work that the slaves were given earlier ends
#' before the recording starts, and work that `expr` leaves them with ends before it stops. In an
#' SPMD job every rank must call it, and every rank gets the whole profile.
#'
#' A slave that starts or dies within the block has no record, which gives a warning.
#' `RMPIPP_PROFILE` (see [mpi_read_profile()]) keeps those, and also covers spawning and closing.
#'
#' @param expr The code to run. It is evaluated in the caller's environment, as by [system.time()].
#' @param comm A whole number: the communicator whose ranks are recorded. The default is that of
#'   the running slaves, and else 0.
#' @return An [rmpipp_profile].
#' @seealso `vignette("profiling", package = "rmpipp")`
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' profile <- mpi_profile({
#'   draws <- rnorm(1e5)
#'   mpi.bcast.Robj2slave(draws)
#'   mpi.remote.exec(Sys.sleep(0.1 * mpi.comm.rank()))
#' })
#' mpi.close.Rslaves()
#' summary(profile)
#' }
#' @export
mpi_profile <- function(expr, comm = NULL) {
  if (missing(expr)) abort("`expr` is missing. Give the code to profile.")
  comm <- if (is.null(comm)) profiled_comm() else check_whole(comm)
  texts <- if (cpp_comm_facts(comm)$pool) profile_pool(expr, comm) else profile_ranks(expr, comm)
  new_profile(lapply(texts, parse_profile, source = "mpi_profile()"))
}

profiled_comm <- function() {
  comm <- comm_or_map(1L)
  if (mpi.comm.size(comm) > 0L) comm else 0L
}

# The first rounds only let the ranks compare their clocks, and are then dropped.
clock_rounds <- 3L

profile_ranks <- function(expr, comm) {
  cpp_profile_start(mpi.comm.rank(0L), is_slave = FALSE)
  on.exit(cpp_profile_stop())
  for (round in seq_len(clock_rounds)) mpi.barrier(comm)
  cpp_profile_restart()
  pools_before <- pools$opened
  force(expr)
  text <- cpp_profile_stop()
  if (pools$opened > pools_before) {
    warn(
      "The profile lacks the slaves that were started inside mpi_profile().",
      details = "Call mpi.spawn.Rslaves() before it, or set RMPIPP_PROFILE to a folder."
    )
  }
  as.character(mpi.allgather.Robj(text, comm = comm))
}

profile_pool <- function(expr, comm) {
  if (mpi.comm.rank(comm) != 0L) {
    abort("mpi_profile() cannot run on a slave. Call it on the master, which covers all slaves.")
  }
  cpp_profile_start(0L, is_slave = FALSE)
  on.exit(abandon_profile(comm))
  tell_profilers(comm, "start")
  for (round in seq_len(clock_rounds)) tell_profilers(comm, "restart")
  cpp_profile_restart()
  force(expr)
  master <- cpp_profile_stop()
  slaves <- ""
  if (mpi.comm.size(comm) > 0L) {
    # A slave that is done early waits for the others, and its record should show that.
    tell_profilers(comm, "finish")
    slaves <- tell_profilers(comm, "stop")
  }
  on.exit()
  if (!all(nzchar(slaves))) {
    warn(
      "The profile lacks the slaves that have died or were closed.",
      details = "Set RMPIPP_PROFILE to a folder to keep their records."
    )
  }
  c(master, slaves[nzchar(slaves)])
}

abandon_profile <- function(comm) {
  cpp_profile_stop()
  if (mpi.comm.size(comm) > 0L) {
    slaves <- seq_len(pool_size(comm))
    pool_post(comm, slaves, "steer_profiler", list(step = "stop"), "mpi_profile")
  }
}

# Gives each slave's answer, or "" for one that has none. A death is left for the user's own calls.
tell_profilers <- function(comm, step) {
  slaves <- seq_len(pool_size(comm))
  command_id <- pool_submit(comm, slaves, "steer_profiler", list(step = step), "mpi_profile")
  answer <- function(reply) if (reply$outcome == "value") reply$value else ""
  vapply(pool_await_each(comm, command_id, "mpi_profile"), answer, "")
}

# Runs on a slave.
steer_profiler <- function(data) {
  if (data$step == "restart") cpp_profile_restart()
  if (data$step %in% c("restart", "finish")) {
    return("")
  }
  text <- cpp_profile_stop()
  if (data$step == "start") cpp_profile_start(mpi.comm.rank(), is_slave = TRUE)
  text
}
