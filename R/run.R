#' Start a job through mpirun, with a guard on the launch
#'
#' `mpirun` can hang before R starts, and after the job is over. `mpi_run()` runs it and watches for
#' both. It takes the launcher of the MPI that rmpipp was built with: Open MPI's `mpirun`, MPICH's
#' `mpiexec`, or `srun` in a Slurm job that has neither.
#'
#' If the script has not begun after `timeout` seconds, `mpi_run()` names the hosts that never
#' reported and ends what the launch left on each host. Open MPI gets one more try, without its
#' tree launch. No rank starts the script until all have reported, so it is never started twice. An
#' `mpirun` that still runs 10 seconds after the script has ended is ended too.
#'
#' The job's output is passed on as it comes. Rank 0 gets this R's standard input, unless that is a
#' terminal or this R reads its own commands there. SIGINT (Ctrl-C), SIGTERM, SIGHUP, SIGUSR1 and
#' SIGUSR2 go to `mpirun`, and the job ends if this R is killed. The ranks get this R's library
#' paths and the environment variables that start with `RMPIPP_`. Under MPICH's `mpiexec`, SIGUSR2
#' arrives as SIGUSR1 and SIGHUP as SIGTERM, and rank 0 gets the input only if it runs on this host.
#'
#' @section Slaves without a spawn:
#' Many MPIs cannot spawn, and Open MPI 5 can crash in a spawn across hosts. So `mpi_run()` can put
#' a waiting supervisor on every slot but the master's. The script still runs once, is alone in
#' communicator 0, and gets as many of these slaves as it asks for. A real spawn is still made for
#' slaves that are direct, have a script of their own or name their `hosts`, for a second pool that
#' is open at the same time, and for [mpi.comm.spawn()].
#'
#' @section Restarts:
#' With `restarts`, a job that has lost a host, a supervisor or its master is started again, without
#' the hosts that no longer answer. One that has ended by an R error, by `quit()` or by a signal to
#' this R is not. The script runs from its beginning, without its standard input, and its maps and
#' loops resume from their checkpoints. Unless `rmpipp.checkpoint` names a folder for those, they
#' get one beside the job's logs, which is removed once the job has succeeded.
#'
#' @section Host files:
#' One host a line, as `node1`, `node1:4` or `node1 slots=4 max_slots=8`, with `user@` before the
#' name if need be. `#` starts a comment. A host that is named once without a count has one slot for
#' each core; with MPICH, for each core of this host. The slots of a repeated host add up, and there
#' a line without a count is one slot.
#'
#' Blank lines, stray spaces, CRLF and a byte order mark do no harm. Any other line is an error of
#' class `rmpipp_bad_hostfile` that gives its number. The file may have up to 4 MiB.
#'
#' @section From a shell:
#' The command `system.file("exec", "rmpipp", package = "rmpipp")` does the same from a batch
#' script, and exits with the script's status. `rmpipp --help` lists its options.
#'
#' ```
#' rmpipp run -n 1 --hostfile hosts master.R input.csv
#' ```
#'
#' @param script A string: the path of an R script, or the path or name of any program. A file that
#'   ends in `.R`, or is not executable, is run by this R's `Rscript`.
#' @param args A character vector of arguments for the script, 100 kB at most. No shell reads them.
#' @param n A whole number: how many ranks run the script. A master that spawns its slaves needs 1.
#' @param hostfile The path of a host file, or `NULL` for the scheduler's allocation or this host.
#' @param timeout How long a launch may take until the script begins: a number of seconds, or a
#'   [difftime]. The script itself has no time limit.
#' @param ... Strings: further arguments for `mpirun`, a word each, as in `"--map-by", "node"`. They
#'   must leave the ranks' standard error where it is. One rank is not bound to a core unless these
#'   say so.
#' @param profile The path of a folder in which to record the job's MPI calls for
#'   [mpi_read_profile()], or `NULL`. This works for any program that uses the same MPI.
#' @param restarts A whole number: how often to start the job again after a loss.
#' @param spawn `FALSE` to start the slaves together with a lone master, or `TRUE` to leave them to
#'   a spawn, as a script needs that calls MPI through another package. `NULL` avoids the spawn for
#'   an R script, except with Open MPI 4, and with Open MPI 5 on one host.
#' @return The job's exit status as an integer, invisibly; 128 plus the signal's number if a signal
#'   ended it. If both launches stall, an error of class `rmpipp_spawn_error`.
#' @seealso [mpi_doctor()], and `vignette("cluster", package = "rmpipp")`.
#' @export
#' @examples
#' \donttest{
#' script <- tempfile(fileext = ".R")
#' writeLines("cat('Hello,', commandArgs(TRUE), fill = TRUE); quit(status = 3)", script)
#' status <- mpi_run(script, args = "two words")
#' status
#' }
mpi_run <- function(script, args = character(), n = 1, hostfile = NULL, timeout = 120, ...,
                    profile = NULL, restarts = 0, spawn = NULL) {
  command <- c(script_command(check_string(script)), check_words(args, "args"))
  n <- check_whole(n, min = 1)
  timeout <- check_seconds(timeout)
  restarts <- check_whole(restarts)
  flags <- mpirun_flags(list(...))
  if (!is.null(spawn)) spawn <- check_flag(spawn)
  hosts <- if (!is.null(hostfile)) read_hostfile(check_string(hostfile))
  env <- c(if (!is.null(profile)) profile_environment(check_string(profile)), rank_environment())
  mpirun <- find_mpirun()
  # mpirun would pin a lone master, with its threads, to the first core.
  if (n == 1L && !any(grepl("^--?(bind|map|cpu|rank)", flags))) flags <- c(flags, mpirun$unbound)
  if (is.null(spawn)) {
    could_stand_by <- n == 1L && command[[1L]] == rscript_path() && option("supervise")
    spawn <- !could_stand_by || !prefers_standby(mpirun, hosts)
  }
  job <- list(
    mpirun = mpirun, command = command, n = n, hosts = hosts, flags = flags,
    env = env[!duplicated(names(env))], takes_input = is_input_spare(), standby = n == 1L && !spawn
  )

  catch_job_signals()
  on.exit(cpp_release_signals())
  invisible(run_with_restarts(job, restarts, function(job) launch_guarded(job, timeout)))
}

catch_job_signals <- function() {
  cpp_catch_signals(c(tools::SIGHUP, tools::SIGINT, tools::SIGTERM, tools::SIGUSR1, tools::SIGUSR2))
}

launch_guarded <- function(job, timeout) {
  flags <- job$flags
  show <- function(text) cat(text, file = stderr())
  stalled <- sprintf("The launch stalled: the script has not begun after %g s.", timeout)
  result <- run_launch(job, timeout, show, patience = 30)
  fallback <- job$mpirun$no_tree
  if (result$outcome == "stalled" && !is.null(fallback) && !fallback[[2L]] %in% flags) {
    retry <- paste(c("Trying again without the tree launch:", fallback), collapse = " ")
    message(join_lines(stalled, c(result$stall, retry)))
    job$flags <- c(flags, fallback)
    result <- run_launch(job, timeout, show, patience = 30)
  }
  if (result$outcome == "stalled") {
    advice <- paste0(
      if (!is.null(fallback)) "It stalls without the tree launch too. ",
      "mpi_doctor() checks each host."
    )
    abort(stalled, "rmpipp_spawn_error", c(result$stall, advice))
  }
  result
}

is_input_spare <- function() {
  own_words <- utils::head(commandArgs(), match("--args", c(commandArgs(), "--args")) - 1L)
  has_input <- !isatty(stdin()) && !identical(Sys.readlink("/proc/self/fd/0"), "/dev/null")
  has_input && !interactive() && any(grepl("^(-e$|-f$|--file=)", own_words))
}

script_command <- function(script) {
  path <- absolute_path(script)
  is_r <- grepl("\\.[Rr]$", script)
  if (file.exists(path) && !dir.exists(path)) {
    return(c(if (is_r || file.access(path, 1L) != 0L) rscript_path(), path))
  }
  folders <- strsplit(Sys.getenv("PATH"), ":", fixed = TRUE)[[1L]]
  programs <- file.path(folders[!grepl("/", script, fixed = TRUE)], script)
  programs <- programs[file.access(programs, 1L) == 0L & !dir.exists(programs)]
  if (length(programs) == 0L) abort(sprintf("There is no script or program %s.", quoted(script)))
  absolute_path(programs[[1L]])
}

check_words <- function(words, name) {
  if (!(is.character(words) || is.numeric(words) || is.null(words)) || anyNA(words)) {
    refuse(name, "a character vector without NA", words)
  }
  if (is.numeric(words)) {
    words <- vapply(words, format, "", scientific = FALSE, digits = 15L)
  }
  enc2native(as.character(words))
}

mpirun_flags <- function(dots) {
  named <- names(dots)[nzchar(names(dots))]
  if (length(named) > 0L) {
    abort(
      sprintf("mpi_run() has no argument `%s`.", named[[1L]]),
      details = "Give mpirun's flags as strings without names, as in \"--map-by\", \"node\"."
    )
  }
  flags <- as.character(unlist(lapply(dots, check_words, "...")))
  # These would change the number of ranks, or hide their reports.
  taken <- grep("^(:|--?(n|np|c|app|merge-stderr-to-stdout|xml))$", flags, value = TRUE)
  if (length(taken) > 0L) {
    abort(
      sprintf("mpi_run() cannot pass %s to mpirun.", quoted(taken[[1L]])),
      details = "It runs one script on `n` ranks, and reads their standard error."
    )
  }
  flags
}
