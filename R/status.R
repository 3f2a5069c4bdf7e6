#' What the slaves are doing
#'
#' `mpi_status()` asks every slave's supervisor, so it answers within a moment whatever R is doing,
#' and disturbs nothing. `slave.hostinfo()` prints where each rank runs, and `tailslave.log()` the
#' end of each slave's log.
#'
#' @param comm A whole number: the communicator.
#' @param short `TRUE` to leave out the middle of a long list.
#' @param nlines A whole number: the lines to show of each log.
#' @return `mpi_status()` gives a data frame with one row for each slave (in an SPMD job, for each
#'   rank):
#'
#'   | Column | Meaning |
#'   |---|---|
#'   | `rank`, `host`, `pid` | where its R runs |
#'   | `state` | `starting`, `idle`, `running`, `waiting`, `stopped`, `dead` or `unreachable` |
#'   | `call` | the function that it waits in, else the command that it runs |
#'   | `waiting_for` | the ranks that it waits for, as in `"1-4,7"` |
#'   | `seconds` | for how long it has been in this state |
#'   | `cpu`, `rss` | percent of a core lately, and bytes of memory |
#'   | `restarts` | how often its R was replaced |
#'   | `element` | the element of a map that it is on, or `NA` |
#'
#'   A slave counts as `dead` until a call of the master has raised its death. A slave that has left
#'   its loop, or an SPMD rank in [mpi.quit()], is `finished`. The other two functions give `NULL`
#'   invisibly.
#' @examples
#' \donttest{
#' old <- options(rmpipp.log_dir = tempdir())
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(Sys.sleep(0.5))
#' mpi_status()
#' slave.hostinfo()
#' tailslave.log(1)
#' mpi.close.Rslaves()
#' options(old)
#' }
#' @export
mpi_status <- function(comm = 1) cpp_status(comm_or_map(comm))

#' @rdname mpi_status
#' @export
slave.hostinfo <- function(comm = 1, short = TRUE) {
  short <- check_flag(short)
  size <- pool_size(comm) + 1L
  if (cpp_comm_facts(comm)$plain) {
    abort(
      sprintf("Communicator %d carries plain MPI, so its ranks' hosts are not known here.", comm),
      details = "Call mpi.hostinfo() on each rank."
    )
  }
  ranks <- seq_len(size) - 1L
  digits <- nchar(size - 1L)
  lines <- sprintf(
    "%-*s (rank %-*d, comm %d) of size %d is running on: %s ",
    5L + digits, c("master", paste0("slave", ranks[-1L])), digits, ranks, as.integer(comm), size,
    cpp_comm_hosts(comm)
  )
  if (short && size > 8L) lines <- c(lines[1:4], "... ... ...", lines[size - 1:0])
  writeLines(lines)
  invisible()
}

#' @rdname mpi_status
#' @export
tailslave.log <- function(nlines = 3, comm = 1) {
  nlines <- check_whole(nlines)
  comm <- comm_or_map(comm)
  pool_size(comm)
  logs <- pools[[pool_key(comm)]]$logs
  if (is.null(logs)) abort("These slaves write no logs. Spawn them with `needlog = TRUE`.")
  for (log in logs) {
    lines <- if (file.exists(log)) readLines(log, warn = FALSE) else "(not visible from this host)"
    writeLines(c(sprintf("==> %s <==", short_path(log)), utils::tail(lines, nlines), ""))
  }
  invisible()
}
