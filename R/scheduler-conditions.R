# What a slave does with the conditions that an element signals.

# Calling handlers that keep warnings, and messages if asked, for the master. An element that
# makes more than `most` of them has the rest dropped, so that a loop cannot fill the memory.
# What goes into a sink of the slave's own is kept as `sunk`, for the master's handlers alone.
condition_collector <- function(keep_messages, current_element, most = 1000L) {
  kept <- list()
  warned <- element <- NULL
  counts <- NULL
  keep <- function(condition, sunk) {
    if (!identical(element, current_element())) {
      element <<- current_element()
      counts <<- c(shown = 0L, sunk = 0L)
    }
    kind <- if (sunk) "sunk" else "shown"
    count <- counts[[kind]] <<- min(counts[[kind]] + 1L, most + 2L)
    if (count <= most) {
      if (inherits(condition, "warning")) warned[length(warned) + 1L] <<- element
      condition <- with_index(portable_condition(condition), element)
      if (sunk) attr(condition, "rmpipp_sunk") <- TRUE
      kept[[length(kept) + 1L]] <<- condition
    } else if (count == most + 1L && !sunk) {
      text <- sprintf("A task made more than %d warnings and messages; the rest are dropped.", most)
      kept[[length(kept) + 1L]] <<- with_index(simpleWarning(text), element)
    }
  }
  on_warning <- function(w) {
    # With options(warn = 2) on the slave, R is about to turn the warning into an error.
    if (getOption("warn") < 2L) {
      # R prints a warning at once, and so into a sink, only with options(warn = 1).
      sunk <- getOption("warn") == 1L && has_message_sink()
      if (sunk) print_warning(w)
      keep(w, sunk)
      tryInvokeRestart("muffleWarning")
    }
  }
  list(
    warning = on_warning,
    message = function(m) {
      if (keep_messages) {
        keep(m, has_message_sink())
        if (!has_message_sink()) tryInvokeRestart("muffleMessage")
      }
    },
    caught_error = function(e, reporter) {
      if (reporter == "warning") {
        on_warning(simpleWarning(conditionMessage(e), conditionCall(e)))
      } else if (reporter == "message") {
        if (keep_messages) keep(simpleMessage(conditionMessage(e)), has_message_sink())
        # The handlers further out would take it for a failure.
        cat(conditionMessage(e), file = stderr(), sep = "")
        invokeRestart("muffleMessage")
      }
    },
    conditions = function() kept,
    warned = function() warned
  )
}

with_index <- function(condition, index) {
  if (is.list(condition) && is.null(condition[["index"]])) condition[["index"]] <- index
  condition
}

has_message_sink <- function() sink.number(type = "message") != 2L

print_warning <- function(warning) {
  call <- conditionCall(warning)
  place <- if (!is.null(call)) sprintf(" in %s ", one_line(slim_call(call)))
  cat("Warning", place, ": ", conditionMessage(warning), "\n", sep = "", file = stderr())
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
