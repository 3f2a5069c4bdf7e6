# How a map ends when the job's time is up. Schedulers warn with SIGUSR1 or SIGUSR2, at which R
# itself would quit, and end the job with SIGTERM.

# Runs `code`, which is a whole map or loop.
as_long_job <- function(checkpoint, code) {
  if (checkpoints$running == 0L) cpp_catch_signals(cpp_user_signals())
  checkpoints$running <- checkpoints$running + 1L
  on.exit({
    close_checkpoint(checkpoint)
    checkpoints$running <- checkpoints$running - 1L
    if (checkpoints$running == 0L) {
      cpp_note_progress("", "", double(), 0)
      cpp_release_signals()
    }
  })
  code
}

describe_progress <- function(run) {
  if (is.null(run$fate)) {
    folder <- run$outlet$checkpoint$folder
    run$fate <- if (is.null(folder)) {
      "It has no checkpoint; see vignette(\"long-jobs\", \"rmpipp\")."
    } else {
      sprintf("They are in the checkpoint %s: run it again to go on.", quoted(short_path(folder)))
    }
  }
  total <- if (is.null(run$feed)) sprintf(" of %d", run$count()) else ""
  done <- count_finished(run) - length(run$failed)
  sprintf("%s had finished %d%s elements. %s", call_name(run$call), done, total, run$fate)
}

call_name <- function(call) if (startsWith(call, "%")) call else paste0(call, "()")

note_progress <- function(run) {
  finished <- count_finished(run)
  restored <- min(finished, sum(run$outlet$stored_elements))
  counts <- c(if (is.null(run$feed)) run$count() else NA, finished, length(run$failed), restored)
  cpp_note_progress(run$call, describe_progress(run), counts, cpp_steady_seconds() - run$began)
}

# `signals` have been taken already.
check_time_limit <- function(run, signals = NULL) {
  signals <- c(signals, cpp_take_signals())
  if (length(signals) == 0L) {
    return()
  }
  name <- if (signals[[1L]] == tools::SIGUSR1) "SIGUSR1" else "SIGUSR2"
  stop(with_results(run = run, new_error(
    sprintf("The job got %s, by which a scheduler says that its time is nearly up.", name),
    "rmpipp_time_limit", describe_progress(run),
    signal = name
  )))
}
