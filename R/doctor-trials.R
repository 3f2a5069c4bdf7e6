# The real jobs that mpi_doctor() tries. `share(f)` is that fraction of the time that is left.

# Gives `checks`, and the `flags` that made the launch work.
try_jobs <- function(hosts, mpirun, share) {
  job <- list(
    mpirun = mpirun, command = "true", n = length(hosts), flags = mpirun$unbound,
    hosts = data.frame(host = hosts, slots = 1, max_slots = NA), env = rank_environment()
  )
  catch_job_signals()
  on.exit(cpp_release_signals())
  checks <- print_checks(try_launch("launch", job, share(0.35)))
  flags <- NULL
  if (!checks$ok && !all(is_this_host(hosts)) && !is.null(mpirun$no_tree)) {
    job$flags <- c(job$flags, mpirun$no_tree)
    checks <- rbind(checks, print_checks(try_launch("launch, no tree", job, share(0.5))))
    if (any(checks$ok)) flags <- mpirun$no_tree
  }
  if (any(checks$ok)) checks <- rbind(checks, print_checks(try_spawn(job, share(1))))
  list(checks = checks, flags = flags)
}

# Runs a job and cleans up after it within `seconds`. Adds `lines`, its standard error.
run_trial <- function(job, seconds) {
  said <- character()
  began <- seconds_now()
  limit <- max(seconds - stop_seconds, seconds * 0.6)
  result <- run_launch(
    job, seconds * 0.6, function(text) said <<- c(said, text),
    stdout = NULL, limit = limit + 0.2, patience = seconds * 0.4
  )
  if (result$stopped) abort("mpi_doctor() was interrupted.")
  text <- iconv(paste(said, collapse = ""), "", "UTF-8", sub = "?")
  lines <- trimws(strsplit(text, "\n", fixed = TRUE)[[1L]])
  c(result, list(lines = grep("[^-]", lines, value = TRUE), seconds = seconds_now() - began))
}

trial_failure <- function(result) {
  headline <- switch(result$outcome,
    ended = sprintf("mpirun ended with status %d.", result$status),
    stalled = "It stalled.",
    overdue = "It did not finish in time."
  )
  said <- grep("^done: ", result$lines, value = TRUE, invert = TRUE)
  paste(c(headline, result$stall, utils::head(said, 12L)), collapse = "\n")
}

try_launch <- function(check, job, seconds) {
  result <- run_trial(job, seconds)
  ok <- result$begun && result$outcome == "ended" && result$status == 0L
  worked <- sprintf("one rank on each host, in %.1f s", result$seconds)
  check_rows(check, ok, if (ok) worked else trial_failure(result))
}

try_spawn <- function(job, seconds) {
  slaves <- max(job$n - 1L, 1L)
  if (job$n == 1L) job$hosts$slots <- 2
  job$n <- 1L
  job$standby <- prefers_standby(job$mpirun, job$hosts)
  job$command <- c(rscript_path(), system.file("launch", "trial.R", package = "rmpipp"), slaves)
  # The spawn's own report, which names its phase, should come before the time is up.
  job$env[["RMPIPP_SPAWN_TIMEOUT"]] <- format(max(seconds / 2, 1))
  result <- run_trial(job, seconds)
  if (!"done: spawn" %in% result$lines) {
    return(check_rows("spawn", FALSE, trial_failure(result)))
  }
  spawned <- sprintf("%d %s", slaves, ngettext(slaves, "slave", "slaves"))
  if (job$standby) spawned <- paste("not needed: rmpipp run starts", spawned, "with the master")
  ok <- "done: message" %in% result$lines
  rbind(
    check_rows("spawn", TRUE, spawned),
    check_rows("message", ok, if (ok) "256 KiB to each slave and back" else trial_failure(result)),
    if ("done: probe" %in% result$lines) check_rows("large data", TRUE, describe_reads(result))
  )
}

# A job runs without direct reads too, so their lack is no failure.
describe_reads <- function(result) {
  prefix <- "^done: unreadable "
  hosts <- unique(sub(prefix, "", grep(prefix, result$lines, value = TRUE)))
  if (length(hosts) == 0L) {
    return("read directly within a host")
  }
  paste(
    sep = "\n",
    sprintf("SLOW on %s: processes may not read each other's memory.", host_list(hosts)),
    "Set kernel.yama.ptrace_scope to 1 or 0, or in a container allow process_vm_readv."
  )
}
