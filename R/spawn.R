#' Start and close R slaves
#'
#' `mpi.spawn.Rslaves()` starts slaves that wait for the master's commands.
#' `mpi.close.Rslaves()` lets the commands that they have been given finish, and ends them.
#'
#' Each slave is a small supervisor, which is the MPI rank, with R as its child. So a slave can be
#' asked for its state whatever R does, and gets a new R if that dies. With
#' `options(rmpipp.supervise = FALSE)`, or with an `Rscript` of your own, R itself is the rank:
#' its C code can then call MPI, but its death ends the job.
#'
#' Slaves get the master's library paths, working directory and rmpipp options, and random numbers
#' of their own. Their BLAS and OpenMP use their share of the job's cores on the host, or the cores
#' that the launcher has bound them to, unless `OMP_NUM_THREADS` or the library's own variable is
#' set. They read no `.Rprofile`. In a slave, `.comm` is the communicator with the master, and
#' communicator 0 holds the slaves alone.
#'
#' If the job has several ranks already, as under `mpirun -n 8` or `srun`, all of them call
#' `mpi.spawn.Rslaves()`. Rank 0 returns as the master; the others become its slaves and never
#' return. To adopt them before the script's first line, so that only the master reads the data,
#' name `system.file("Rprofile", package = "rmpipp")` in `R_PROFILE_USER`. The script's own call of
#' `mpi.spawn.Rslaves()` then finds the slaves there.
#'
#' @section A slave script of your own:
#' ```r
#' library(rmpipp)
#' mpi.comm.get.parent(2)
#' mpi.intercomm.merge(2, 1, 1)
#' nonblock <- mpi.bcast(integer(1), type = 1)
#' sleep <- mpi.bcast(double(1), type = 2)
#' repeat try(eval(mpi.bcast.cmd(), globalenv()))
#' mpi.quit()
#' ```
#'
#' The two broadcasts are optional. The master makes them if the script's first two `mpi.bcast()`
#' calls have the types 1 and 2, and the first value is dropped, goes into a variable with
#' `nonblock` in its name, or is passed on as `nonblock =`. Other broadcasts are yours to make.
#'
#' @param Rscript The path of a script of your own for the slaves to run, or `NULL`.
#' @param nslaves A whole number. By default, as many as there are free slots, or without a launcher
#'   as there are cores. It may exceed the slots, but with Open MPI only on one host.
#' @param root 0: the master is always rank 0.
#' @param intercomm,mapdrive Accepted for Rmpi's sake, and without effect.
#' @param nonblock,sleep `TRUE` or `FALSE`, and a number of seconds: only for a script of your own.
#'   rmpipp's slaves wait without using the CPU.
#' @param comm A whole number from 1: the communicator of the master and these slaves. Several
#'   pools can live side by side.
#' @param hosts A character vector of the job's hosts, or their numbers in [lamhosts()]. They get
#'   slaves in turn, and `"node2:4"` has four turns. The lines of a host file ([mpi_run()]) will do.
#'   With MPICH, their names may take 900 bytes.
#' @param needlog `TRUE` to write each slave's output to a log in the job's folder (see
#'   `rmpipp.log_dir` in [rmpipp]).
#' @param quiet `TRUE` to print nothing.
#' @param dellog `TRUE` to delete the logs. They are kept after any fault.
#' @return `mpi.spawn.Rslaves()` gives `NULL` invisibly, and raises `rmpipp_spawn_error` if the
#'   slaves cannot start. `mpi.close.Rslaves()` gives `1L`.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, needlog = FALSE)
#' mpi.remote.exec(mpi.comm.rank())
#' mpi.close.Rslaves()
#' }
#' @export
mpi.spawn.Rslaves <- function(Rscript = NULL, nslaves = mpi.universe.size(), root = 0,
                              intercomm = 2, comm = 1, hosts = NULL, needlog = TRUE,
                              mapdrive = TRUE, quiet = FALSE, nonblock = TRUE, sleep = 0.1) {
  comm <- check_whole(comm, min = 1)
  check_whole(root, max = 0)
  quiet <- check_flag(quiet)
  needlog <- check_flag(needlog)
  daemon <- check_daemon(Rscript)
  if (cpp_launch_facts()$slave) abort("A slave cannot spawn slaves. Spawn them on the master.")
  # With a profile that adopts the ranks, the script's own call finds them there.
  if (!is.null(pool_id(comm)) && isTRUE(pools[[pool_key(comm)]]$from_profile)) {
    pools[[pool_key(comm)]]$from_profile <- FALSE
    return(announce_slaves(comm, quiet))
  }
  make_way_for_slaves(comm)
  if (cpp_comm_size(comm) > 0L) {
    abort(sprintf(
      "Communicator %d has slaves already. Close them first, or give another `comm`.", comm
    ))
  }
  supervised <- option("supervise") && is.null(daemon)
  adopt_ranks(supervised)
  count <- if (missing(nslaves)) default_slave_count() else check_whole(nslaves, 1, most_slaves)
  hosts <- check_hosts(hosts)
  refuse_unknown_hosts(hosts)
  refuse_hopeless_spawn(count)
  send_settings <- plan_rmpi_settings(daemon, comm, nonblock, sleep)
  open_pool(comm, count, hosts, supervised, daemon, needlog, quiet)
  send_settings()
  announce_slaves(comm, quiet)
}

announce_slaves <- function(comm, quiet) {
  if (!quiet) {
    cat(sprintf("\t%d slaves are spawned successfully. 0 failed.\n", pool_size(comm)))
    slave.hostinfo(comm)
  }
  invisible()
}

most_slaves <- 100000L

#' @rdname mpi.spawn.Rslaves
#' @export
mpi.close.Rslaves <- function(dellog = TRUE, comm = 1) {
  dellog <- check_flag(dellog)
  comm <- comm_or_map(check_whole(comm))
  pool_size(comm)
  if (has_own_loops(comm)) {
    return(close_own_loops(comm))
  }
  logs <- pools[[pool_key(comm)]]$logs
  has_seen_fault <- cpp_close_pool(comm)
  if (dellog && !has_seen_fault) delete_logs(logs)
  1L
}

# Once this run has given its folder up, files of the same names are another run's.
delete_logs <- function(logs) {
  if (length(logs) > 0L && cpp_is_run_folder(dirname(logs[[1L]]))) {
    unlink(logs, expand = FALSE)
    cpp_release_run_folder(dirname(logs[[1L]]))
  }
}

check_daemon <- function(Rscript) {
  # Old scripts name Rmpi's own daemon, by a system.file() that may find nothing.
  if (is.null(Rscript) || check_string(Rscript) == "" || endsWith(Rscript, "Rmpi/slavedaemon.R")) {
    return(NULL)
  }
  if (!file.exists(Rscript)) {
    abort(sprintf("There is no file %s for the slaves to run.", Rscript), "rmpipp_spawn_error")
  }
  normalizePath(Rscript)
}

# The hosts in the order in which they get slaves. Names often come from readLines() of a host
# file, so they are read as its lines are.
check_hosts <- function(hosts) {
  if (is.numeric(hosts) && all(hosts %in% lamhosts())) {
    return(names(lamhosts())[match(hosts, lamhosts())])
  }
  if (!is.null(hosts) && (!is.character(hosts) || anyNA(hosts))) {
    refuse("hosts", "host names, or numbers from lamhosts()", hosts)
  }
  if (length(hosts) == 0L) {
    return(character())
  }
  text <- host_lines(unlist(lapply(hosts, function(line) c(charToRaw(line), charToRaw("\n")))))
  text <- text[nzchar(text)]
  advice <- "Give one host a string, as in c(\"node1\", \"node2:4\")."
  if (length(text) == 0L) abort("`hosts` names no host.", details = advice)
  entries <- parse_host_lines(text)
  bad <- which(!is.na(entries$problem))[1L]
  if (!is.na(bad)) {
    shown <- quoted(strtrim(text[[bad]], 80L))
    abort(sprintf("%s in `hosts` cannot be read: %s.", shown, entries$problem[[bad]]), NULL, advice)
  }
  turns <- pmax(1, entries$slots, na.rm = TRUE)
  rep(entries$host, turns)[order(sequence(turns))]
}

open_pool <- function(comm, count, hosts, supervised, daemon, needlog, quiet) {
  launch <- plan_launch(comm, daemon, supervised, needlog)
  beyond <- cpp_open_pool(
    comm, count, hosts, supervised, supervisor_path(), launch, isTRUE(pools$is_adopting)
  )
  started <- pool_size(comm)
  pools$opened <- pools$opened + 1L
  pools[[pool_key(comm)]] <- list(
    id = pools$opened, logs = if (needlog) paste0(launch$log_prefix, seq_len(started), ".log"),
    daemon = daemon, from_profile = is_in_profile(),
    adopted_by = if (isTRUE(pools$is_adopting)) open_profile()
  )
  send_rules(comm)
  if (is_unlaunched()) beyond <- count - allowed_cores()
  if (started < count && !quiet) {
    message(sprintf(
      "rmpipp: the job has %d ranks besides the master, so those are the slaves.", started
    ))
  } else if (beyond > 0L && !quiet) {
    message(sprintf(
      "rmpipp: %d slaves are more than the %d free slots, so they share cores (oversubscribed).",
      count, max(0L, count - beyond)
    ))
  }
}

# What inst/Rprofile does. An R that the script starts inherits the rank's environment, but is not
# the rank.
adopt_from_profile <- function() {
  facts <- cpp_launch_facts()
  is_rank <- !nzchar(Sys.getenv("RMPIPP_RANKS_ADOPTED")) && !facts$spawned && !facts$slave
  if (is_rank && isTRUE(facts$size > 1L)) {
    Sys.setenv(RMPIPP_RANKS_ADOPTED = "1")
    if (!"package:rmpipp" %in% search()) attachNamespace("rmpipp")
    pools$is_adopting <- TRUE
    on.exit(pools$is_adopting <- FALSE)
    mpi.spawn.Rslaves(quiet = TRUE)
  }
}

# R attaches its default packages after the profiles and .First(), unless a profile has done so.
is_in_profile <- function() {
  (!"package:utils" %in% search() && "utils" %in% getOption("defaultPackages")) ||
    length(open_profile()) > 0L
}

# The path of the start-up profile that R is reading, if any.
open_profile <- function() {
  paths <- c(
    Sys.getenv(c("R_PROFILE_USER", "R_PROFILE")), ".Rprofile", "~/.Rprofile",
    file.path(R.home("etc"), "Rprofile.site")
  )
  open <- Sys.readlink(dir("/proc/self/fd", full.names = TRUE))
  intersect(normalizePath(paths[file.exists(paths)]), open)
}
