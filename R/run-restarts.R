# Starting a job again after it has lost a process or a host.

# Where mpirun has not ended the job over such a loss, the script ends with an error like any other.
tell_launcher_of_loss <- function(fault) {
  mark <- Sys.getenv("RMPIPP_RESTART_MARK")
  if (nzchar(mark) && ("lost" %in% fault$deaths$kind || "unreachable" %in% fault$status$state)) {
    cpp_write_to_stderr(sprintf("\036%s lost 0\n", mark))
  }
}

# `launch_once(job)` gives what run_launch() does.
run_with_restarts <- function(job, restarts, launch_once) {
  job$may_restart <- restarts > 0L
  own_folder <- NULL
  if (restarts > 0L && is.null(option("checkpoint"))) {
    own_folder <- tempfile("rmpipp-checkpoint-", dirname(job_directory()))
  }
  if (restarts > 0L) {
    job$env[["RMPIPP_CHECKPOINT"]] <- absolute_path(c(own_folder, option("checkpoint")))
  }
  for (attempt in 0:restarts) {
    result <- launch_once(job)
    if (!result$has_lost || attempt == restarts) break
    message(sprintf(
      "The job has lost a process or a host (status %d). Starting it again, %d of %d.",
      result$status, attempt + 1L, restarts
    ))
    job <- without_silent_hosts(job, result$mark)
    if (length(signals <- cpp_take_signals()) > 0L) {
      result$status <- 128L + signals[[1L]]
      break
    }
  }
  if (isTRUE(dir.exists(as.character(own_folder)))) settle_own_checkpoint(own_folder, result$status)
  result$status
}

settle_own_checkpoint <- function(folder, status) {
  if (status == 0L) {
    return(unlink(folder, recursive = TRUE))
  }
  message(sprintf("To go on from the finished work, set RMPIPP_CHECKPOINT=%s.", shQuote(folder)))
}

# Each host that answers also ends what the lost launch has left there.
without_silent_hosts <- function(job, mark, seconds = 10) {
  hosts <- job_hosts(job$hosts, seconds)
  answers <- ask_hosts(hosts, census_script("end", mark), seconds)
  problems <- vapply(answers, function(answer) unname(answer["problem"]), "")
  is_silent <- !is.na(problems)
  if (!any(is_silent)) {
    return(job)
  }
  lines <- group_by_text(hosts[is_silent], problems[is_silent])
  if (all(is_silent)) {
    abort("No host answers, so the job cannot start again.", "rmpipp_spawn_error", lines)
  }
  message(join_lines("These hosts are left out:", lines))
  if (is.null(job$hosts)) job$hosts <- data.frame(host = hosts, slots = NA, max_slots = NA)
  job$hosts <- job$hosts[!is_silent, ]
  # The script's ranks must all start, and those that are left have to make room.
  if (job$n > 1L && !any(grepl("oversubscribe|overcommit", job$flags, ignore.case = TRUE))) {
    job$flags <- c(job$flags, job$mpirun$oversubscribe)
  }
  job
}
