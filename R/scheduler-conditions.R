# What a slave does with the conditions that an element signals.

# Calling handlers that keep warnings, and messages if asked, for the master. An element that
# makes more than `most` of them has the rest dropped, so that a loop cannot fill the memory.
condition_collector <- function(keep_messages, current_element, most = 1000L) {
  kept <- list()
  element <- NULL
  count <- 0L
  keep <- function(condition, restart) {
    if (!identical(element, current_element())) {
      element <<- current_element()
      count <<- 0L
    }
    count <<- min(count + 1L, most + 2L)
    if (count == most + 1L) {
      condition <- simpleWarning(
        sprintf("A task made more than %d warnings and messages; the rest are dropped.", most)
      )
    }
    if (count <= most + 1L) kept[[length(kept) + 1L]] <<- portable_condition(condition)
    tryInvokeRestart(restart)
  }
  list(
    # With options(warn = 2) on the slave, R is about to turn the warning into an error.
    warning = function(w) if (getOption("warn") < 2L) keep(w, "muffleWarning"),
    message = function(m) if (keep_messages) keep(m, "muffleMessage"),
    caught_error = function(e, reporter) {
      if (reporter == "warning" && getOption("warn") < 2L) {
        keep(simpleWarning(conditionMessage(e), conditionCall(e)), "muffleWarning")
      } else if (reporter == "message") {
        if (keep_messages) keep(simpleMessage(conditionMessage(e)), "muffleMessage")
        cat(conditionMessage(e), file = stderr(), sep = "")
        invokeRestart("muffleMessage")
      }
    },
    conditions = function() kept
  )
}

# message(e) and warning(e) signal an error that has been caught, and do not fail. For a handler
# itself to call: gives which of the two is signalling, or "".
reporter_of_error <- function() {
  handler <- sys.parent()
  # Between either and the handler are the three frames of withRestarts(), and for message() that
  # of signalCondition().
  is_at <- function(distance, fun) {
    handler > distance && identical(sys.function(handler - distance), fun)
  }
  if (is_at(5L, message) && is_at(4L, withRestarts) && is_at(1L, signalCondition)) {
    return("message")
  }
  if (is_at(4L, warning) && is_at(3L, withRestarts)) "warning" else ""
}
