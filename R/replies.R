# Takes apart the replies that src/r/session/replies.cpp makes.

# Gives it `value`, and `condition` unless all went well. The slave's warnings are signalled.
open_reply <- function(reply) {
  reply["value"] <- list(reply$body$result)
  if (nzchar(reply$problem)) {
    reply$outcome <- "error"
    reply$condition <- new_error(reply$problem, ranks = reply$rank)
  } else if (!is.null(reply$body$still_packed) && reply$outcome == "value") {
    reply$outcome <- "error"
    reply$condition <- reply$body$still_packed
  } else if (reply$outcome == "died") {
    reply$condition <- fault_condition(reply$death)
  } else if (reply$outcome == "error") {
    reply$condition <- attr(reply$value, "condition")
  }
  if (!is.null(reply$body$conditions)) relay_conditions(reply$body$conditions, reply$rank)
  reply
}

# Raises the first reply's error, in the name of all of them.
raise_reply_errors <- function(replies) {
  condition <- replies[[1L]]$condition
  if (is.null(condition)) condition <- new_error("A slave was interrupted while it took this in.")
  if (!inherits(condition, c("rmpipp_hang", "rmpipp_slave_died"))) {
    condition$ranks <- sort(unique(vapply(replies, `[[`, 0L, "rank")))
  }
  stop(condition)
}

# An error of the slave's own code is a value. One in moving data, or a verdict, is the master's.
is_masters_error <- function(reply) {
  reply$outcome == "error" && (
    nzchar(reply$problem) || isTRUE(attr(reply$value, "is_shipping")) ||
      !is.null(reply$body$still_packed) ||
      inherits(reply$condition, c("rmpipp_deadlock", "rmpipp_mismatch"))
  )
}

# The values of replies among which some tell of trouble.
settle_replies <- function(replies) {
  replies <- lapply(replies, open_reply)
  fatal <- Filter(is_masters_error, replies)
  if (length(fatal) > 0L) raise_reply_errors(fatal)
  values <- lapply(replies, function(reply) {
    if (reply$outcome != "cancelled") {
      return(reply$value)
    }
    try_error_value(simpleError("The slave's R was interrupted."))
  })
  warn_of_failures(values, vapply(replies, `[[`, 0L, "rank"))
  values
}

blame_result <- function(error, rank) {
  message <- sprintf(
    "The master (rank 0) could not take in the result of slave %d: %s",
    rank, conditionMessage(error)
  )
  if (!inherits(error, "rmpipp_unshippable")) abort(message, ranks = rank)
  # An object that cannot be unpacked must not cost the other replies, nor the rest of this one.
  body <- error$value
  error[c("message", "ranks", "value")] <- list(message, rank, body$result)
  invokeRestart("rmpipp_use_value", c(body, list(still_packed = error)))
}
