# A future's way to a slave, and its result's way back.

# future puts the globals inside a call. In lists their large vectors travel without a copy.
take_apart <- function(code) {
  lapply(as.list(code), function(part) if (is.call(part)) as.list(part) else list(part))
}

# The handler on the slave.
run_future <- function(task) {
  parts <- lapply(task$code, function(part) if (length(part) > 1L) as.call(part) else part[[1L]])
  if (task$gc) on.exit(gc())
  withCallingHandlers(
    eval(as.call(parts), new.env(parent = globalenv())),
    immediateCondition = relay_at_once
  )
}

submit_future <- function(backend, future) {
  rank <- free_workers(backend)[[1L]]
  future$command_id <- pool_submit(backend$claim$comm, rank, "run_future", future$task, "future")
  future$rank <- rank
  backend$running[[rank]] <- future
}

submit_waiting_futures <- function(backend) {
  while (length(backend$waiting) > 0L && length(free_workers(backend)) > 0L) {
    future <- backend$waiting[[1L]]
    tryCatch(submit_future(backend, future), error = function(e) fail_future(backend, future, e))
    backend$waiting <- without_future(backend$waiting, future)
  }
}

without_future <- function(futures, future) futures[!vapply(futures, identical, NA, future)]

# Takes in the results that arrive within `patience` seconds, or at least one.
collect_futures <- function(backend, patience = Inf) {
  if (!claim_holds(backend$claim)) {
    closed <- new_error("The slaves were closed while the future was running.")
    for (future in active_futures(backend)) fail_future(backend, future, closed)
  }
  submit_waiting_futures(backend)
  futures <- Filter(Negate(is.null), backend$running)
  if (length(futures) == 0L) {
    return()
  }
  commands <- vapply(futures, function(future) future$command_id, 0)
  replies <- pool_await(backend$claim$comm, commands, "future", patience)
  if (length(replies) == 0L && patience == Inf) {
    # An earlier wait raised an error while it took their replies in.
    lost <- new_error("The master could not take in the result of the future.")
    for (future in futures) fail_future(backend, future, lost)
  }
  are_interim <- vapply(replies, function(reply) reply$outcome == "interim", NA)
  for (reply in replies[!are_interim]) take_future_reply(backend, reply)
  # A handler may leave this function, so all replies are taken in first.
  for (reply in replies) {
    if (reply$outcome == "died" && !reply$started) warn_of_idle_death(backend$claim$comm, reply)
  }
  submit_waiting_futures(backend)
  for (reply in replies[are_interim]) relay_conditions(list(reply$value), reply$rank)
}

take_future_reply <- function(backend, reply) {
  future <- backend$running[[reply$rank]]
  if (reply$outcome == "value") {
    state <- if (inherits(reply$value, "error")) "failed" else "finished"
    return(settle_future(backend, future, reply$value, state))
  }
  is_given_up <- isTRUE(reply$condition$given_up)
  is_last <- length(union(backend$given_up, reply$rank)) == length(backend$running)
  if (is_given_up && !is_last) backend$given_up <- c(backend$given_up, reply$rank)
  if (reply$outcome != "died" || reply$started || (is_given_up && is_last)) {
    return(fail_future(backend, future, loss_condition(reply)))
  }
  # The slave was dead before this future reached it.
  backend$running[reply$rank] <- list(NULL)
  future$rank <- NULL
  backend$waiting <- c(list(future), backend$waiting)
}

fail_future <- function(backend, future, cause) {
  died <- inherits(cause, "rmpipp_slave_died")
  make <- if (died) future::FutureInterruptError else future::FutureError
  error <- make(conditionMessage(cause), future = future)
  class(error) <- c(setdiff(class(cause), class(error)), class(error))
  error$ranks <- cause$ranks
  error$deaths <- cause$deaths
  settle_future(backend, future, error, if (died) "interrupted" else "failed")
}

settle_future <- function(backend, future, result, state) {
  future$result <- result
  future$state <- state
  future$task <- NULL
  backend$running[future$rank] <- list(NULL)
  backend$waiting <- without_future(backend$waiting, future)
  count_future(backend, "finished")
  if (inherits(result, "FutureResult")) {
    backend$runtime <- backend$runtime + (result$finished - result$started)
  }
}
