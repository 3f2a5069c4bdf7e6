# One guarded run of mpirun. Its ranks run inst/launch/rank.sh, which reports on standard error when
# it is ready and when the command has ended.

# Linux allows 128 KiB in one environment variable, which is how the command travels.
max_command_bytes <- 120000L

# How long mpirun may outlive its job, and how long it gets to obey SIGTERM.
linger_seconds <- 10
stop_seconds <- 3

# A job is a list of `mpirun`, `command`, `n`, `hosts` (a host table or NULL), `flags`, `env` and,
# if it is to read this R's standard input, `takes_input = TRUE`. With `standby = TRUE` its one rank
# is joined by a waiting supervisor on every other slot.
# The launch gets `seconds` to begin and `limit` to end. `show` takes each piece of standard error.
# Gives `outcome` ("ended", "stalled" or "overdue"), `begun`, `status`, lines about a `stall`, and
# whether a signal `stopped` it or it `has_lost` a process. `may_restart` lets its ranks report
# that.
run_launch <- function(job, seconds, show, stdout = "", limit = Inf, patience = 10) {
  launch <- start_launch(job, show, stdout)
  on.exit(end_launch(launch))
  outcome <- watch_launch(launch, seconds_now() + seconds, seconds_now() + limit)
  stall <- if (outcome == "stalled") examine_stall(launch, patience)
  if (outcome == "lingered") {
    message(sprintf("The job is over, but mpirun still ran %g s later. Ending it.", linger_seconds))
  }
  if (outcome %in% c("lingered", "failed")) outcome <- "ended"
  list(
    outcome = outcome, begun = launch$begun, status = launch_status(launch), stall = stall,
    stopped = !is.null(launch$stopped_by), has_lost = has_lost_process(launch),
    mark = launch$daemons_mark
  )
}

# A script that fails by itself gives its status before mpirun ends the other ranks with a signal.
has_lost_process <- function(launch) {
  own <- launch$statuses[launch$statuses != 0L]
  has_failed <- length(own) > 0L || length(launch$statuses) < launch$ranks
  launch$begun && is.null(launch$stopped_by) && !isTRUE(launch$was_warned) && has_failed &&
    (isTRUE(launch$has_told_of_loss) || length(own) == 0L || own[[1L]] > 128L)
}

start_launch <- function(job, show, stdout) {
  launch <- list2env(list(
    job = job, show = show, ready = 0L, statuses = integer(), begun = FALSE, unread = "",
    hostfile = tempfile("hosts"), held = integer(), stopped_by = NULL, over_at = Inf,
    fails_at = Inf, ranks = if (is_standing_by(job)) Inf else job$n,
    # It is also in the command line of each daemon of this launch, and of no other.
    mark = paste0(basename(tempfile("launch")), "x")
  ))
  if (isTRUE(job$may_restart)) job$env[["RMPIPP_RESTART_MARK"]] <- launch$mark
  takes_input <- isTRUE(job$takes_input)
  if (takes_input && !can(job$mpirun, "pass input")) launch$fifo <- make_fifo()
  script <- launch_script("rank.sh", job$command, c(
    rmpipp_mark = launch$mark, rmpipp_passes_input = can(job$mpirun, "pass input"),
    rmpipp_rank = job$mpirun$rank[[1L]], rmpipp_size = job$mpirun$size[[1L]],
    rmpipp_supervisor = if (is_standing_by(job)) supervisor_path() else "",
    rmpipp_input = c(launch$fifo, "")[[1L]], rmpipp_home = this_host()
  ))
  if (nchar(script, "bytes") > max_command_bytes) {
    abort("The script's arguments are longer than 100 kB.", details = "Put them in a file.")
  }
  call <- mpirun_call(job, launch$hostfile, launch$mark, c(names(job$env), "RMPIPP_RANK_SCRIPT"))
  # The command is kept out of mpirun's own arguments, where ":" and "--mca" have meanings.
  command <- c(call$words, "sh", "-c", "eval \"$RMPIPP_RANK_SCRIPT\" #")
  env <- c(job$env, call$env, RMPIPP_RANK_SCRIPT = script)
  inherited <- unclass(Sys.getenv())
  flush(stdout())
  is_piped <- takes_input && is.null(launch$fifo)
  ends <- if (is_piped) processx::conn_create_pipepair(nonblocking = c(FALSE, FALSE))
  launch$process <- start_process(
    command,
    env = c(inherited[!names(inherited) %in% names(env)], env),
    stdin = ends[[2L]], stdout = stdout, stderr = "|"
  )
  if (!is.null(ends)) close(ends[[2L]])
  launch$input <- ends[[1L]]
  # If this R is killed, the pipe closes and mpirun is told to stop.
  launch$reaper <- start_process(
    c("sh", "-c", "read -r line; kill \"$0\"", launch$process$get_pid()),
    stdin = "|"
  )
  launch
}

make_fifo <- function() {
  path <- tempfile("input")
  close(fifo(path, "w+"))
  path
}

watch_launch <- function(launch, begin_by, end_by) {
  repeat {
    alive <- launch$process$is_alive()
    # Not Sys.sleep(), which takes SIGINT for itself.
    if (!read_launch(launch) && alive) launch$process$wait(50)
    if (!alive) {
      return("ended")
    }
    relay_signals(launch)
    now <- seconds_now()
    if (now > launch$over_at + linger_seconds) {
      return("lingered")
    }
    if (now > launch$fails_at) {
      return("failed")
    }
    if (now > end_by) {
      return("overdue")
    }
    if (launch$begun || !is.null(launch$stopped_by)) next
    if (launch$ready >= launch$ranks) {
      begin_command(launch)
    } else if (now > begin_by) {
      return("stalled")
    }
  }
}

begin_command <- function(launch) {
  launch$begun <- launch$awaits_echo <- TRUE
  launch$daemons_mark <- daemons_mark(launch)
  # Only now, since mpirun reads ahead, and a launch that stalls would lose what it has read.
  if (!is.null(launch$input)) {
    launch$feeder <- start_process("cat", stdin = "", stdout = launch$input)
    close(launch$input)
  }
  if (!is.null(launch$fifo)) {
    launch$feeder <- start_process(c("sh", "-c", "exec cat >\"$0\"", launch$fifo), stdin = "")
  }
  send_signal(launch$process, signal_numbers(launch$job$mpirun$signals)[[1L]])
}

relay_signals <- function(launch) {
  signals <- c(launch$held, cpp_take_signals())
  is_user <- is_user_signal(signals)
  # The script's own signals wait for it, since a rank that is not running it yet would take them.
  launch$held <- signals[is_user & !launch$begun]
  # Slurm signals mpirun itself, which at a second signal would quit before the ranks have reported.
  if (tools::SIGTERM %in% signals && in_slurm()) launch$process$wait(stop_seconds * 1000)
  for (signal in signals[!is_user | launch$begun]) {
    send_signal(launch$process, signal_for(launch$job$mpirun, signal))
  }
  if (any(is_user)) launch$was_warned <- TRUE
  if (!all(is_user)) {
    launch$stopped_by <- signals[!is_user][[1L]]
    launch$over_at <- min(launch$over_at, seconds_now())
  }
}

# Passes on what mpirun wrote to standard error, less the ranks' reports and any zero bytes. Says
# whether there was anything.
read_launch <- function(launch) {
  descriptor <- processx::conn_get_fileno(launch$process$get_error_connection())
  # The bound lets signals through while a job floods its standard error.
  for (piece in seq_len(100L)) {
    bytes <- cpp_read_bytes(descriptor)
    if (length(bytes) == 0L) break
    # As latin1, any bytes are text.
    text <- iconv(list(bytes[bytes != 0L]), "latin1", "UTF-8")
    text <- take_reports(launch, paste0(launch$unread, text))
    half_report <- regexpr("\036[a-z0-9 ]{0,60}\\z", text, perl = TRUE)
    launch$unread <- c(regmatches(text, half_report), "")[[1L]]
    text <- substring(text, 1L, nchar(text) - nchar(launch$unread))
    launch$show(rawToChar(iconv(text, "UTF-8", "latin1", toRaw = TRUE)[[1L]]))
  }
  piece > 1L
}

take_reports <- function(launch, text) {
  pattern <- sprintf("\036%s (ready|ended|lost) ([0-9]+)\n", launch$mark)
  reports <- regmatches(text, gregexpr(pattern, text, perl = TRUE))[[1L]]
  kinds <- sub(pattern, "\\1", reports)
  numbers <- as.integer(sub(pattern, "\\2", reports))
  launch$ready <- launch$ready + sum(kinds == "ready")
  launch$ranks <- min(launch$ranks, numbers[kinds == "ready"])
  if ("lost" %in% kinds) launch$has_told_of_loss <- TRUE
  launch$statuses <- c(launch$statuses, numbers[kinds == "ended"])
  failed <- any(launch$statuses != 0L) && !survives_failures(launch$job)
  if (failed && !can(launch$job$mpirun, "end on failure")) {
    launch$fails_at <- min(launch$fails_at, seconds_now() + stop_seconds)
  }
  if (failed || length(launch$statuses) >= launch$ranks) {
    launch$over_at <- min(launch$over_at, seconds_now())
  }
  echo <- sprintf("[a-z.]+: Forwarding signal %d to job\n", tools::SIGUSR2)
  if (isTRUE(launch$awaits_echo) && grepl(echo, text, perl = TRUE)) {
    launch$awaits_echo <- FALSE
    text <- sub(echo, "", text, perl = TRUE)
  }
  gsub(pattern, "", text, perl = TRUE)
}

launch_status <- function(launch) {
  if (!is.null(launch$stopped_by)) {
    return(128L + launch$stopped_by)
  }
  own <- c(launch$statuses[launch$statuses != 0L], 0L)[[1L]]
  status <- launch$process$get_exit_status()
  needed <- if (survives_failures(launch$job)) 1L else launch$ranks
  is_complete <- length(launch$statuses) >= needed
  # Open MPI 5's mpirun can crash once the job is over, and exits with 0 if it loses a host. Hydra
  # mixes the statuses of all ranks.
  is_mixed <- own != 0L && !can(launch$job$mpirun, "end on failure")
  if (is.null(status) || (status < 0L && is_complete) || is_mixed) {
    return(own)
  }
  if (status == 0L && !is_complete) {
    message("mpirun has ended with status 0, but the script has not run to its end.")
    return(max(own, 1L))
  }
  if (status < 0L) 128L - status else status
}

# Asks each host how far the launch got, and then has it end what the launch left there.
examine_stall <- function(launch, seconds) {
  hosts <- job_hosts(launch$job$hosts, seconds / 4)
  hosts <- hosts[!is_this_host(hosts)]
  mark <- daemons_mark(launch)
  census <- function(hosts, task) {
    ask_hosts(hosts, census_script(task, mark), seconds / 2)
  }
  answers <- vapply(census(hosts, "look"), function(answer) {
    if ("problem" %in% names(answer)) answer[["problem"]] else answer[["daemon"]]
  }, "")
  meanings <- c(
    connected = "", absent = "no daemon is running there",
    unconnected = "its daemon has no connection to mpirun (a firewall, or the wrong interface?)"
  )
  # Daemons without a mark cannot be found.
  if (is.null(launch$job$mpirun[["mark"]]) && mark == launch$mark) meanings[["absent"]] <- ""
  answered <- answers %in% names(meanings)
  answers[answered] <- meanings[answers[answered]]
  kill_tree(launch$process)
  census(hosts[answered], "end")

  silent <- nzchar(answers)
  if (!any(silent)) {
    ranks <- if (is.finite(launch$ranks)) launch$ranks else "all"
    return(sprintf("No host is missing, but %d of %s ranks started.", launch$ready, ranks))
  }
  c(
    sprintf("%d of %d other hosts never reported:", sum(silent), length(hosts)),
    paste0("  ", group_by_text(hosts[silent], answers[silent]))
  )
}

end_launch <- function(launch) {
  launch$reaper$kill()
  if (!is.null(launch$feeder)) launch$feeder$kill()
  process <- launch$process
  if (process$is_alive()) {
    send_signal(process, tools::SIGTERM)
    process$wait(stop_seconds * 1000)
    kill_tree(process)
  }
  process$kill()
  unlink(c(launch$hostfile, launch$fifo))
}

# process$signal() loses the exit status of a process that ends at once.
send_signal <- function(process, signal) {
  if (process$is_alive()) tools::pskill(process$get_pid(), signal)
}

# It is an error to ps if a process ends by itself just before its turn.
kill_tree <- function(process) try(process$kill_tree(), silent = TRUE)
