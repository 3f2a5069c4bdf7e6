# Gives a function to call with the number of finished elements. A bar ends with `frame`. `total`
# may be NA.
progress_reporter <- function(call, total, frame) {
  if (!cli::is_dynamic_tty()) {
    return(progress_lines(total, call = call))
  }
  bar <- cli::cli_progress_bar(call, total = total, .envir = frame)
  function(finished) cli::cli_progress_update(set = finished, id = bar, .envir = frame)
}

# A log cannot redraw a bar, and cli would add a line every few seconds for as long as a job runs.
progress_lines <- function(total, interval = 60, call = "mpi_map") {
  started <- cpp_steady_seconds()
  shown_at <- started
  shown_tenth <- 0
  function(finished) {
    now <- cpp_steady_seconds()
    tenth <- if (is.na(total)) 0 else floor(10 * finished / total)
    if (finished == 0L || (tenth == shown_tenth && now - shown_at < interval)) {
      return()
    }
    shown_at <<- now
    shown_tenth <<- tenth
    if (is.na(total)) {
      cli::cli_verbatim(sprintf("%s: %d after %s", call, finished, clock_time(now - started)))
      return()
    }
    left <- (now - started) * (total - finished) / finished
    outlook <- if (finished < total) paste(", about", clock_time(left), "left") else ""
    cli::cli_verbatim(sprintf(
      "%s: %d of %d (%.0f%%) after %s%s", call, finished, total, floor(100 * finished / total),
      clock_time(now - started), outlook
    ))
  }
}

clock_time <- function(seconds) {
  seconds <- round(seconds)
  sprintf("%.0f:%02.0f:%02.0f", seconds %/% 3600, seconds %/% 60 %% 60, seconds %% 60)
}
