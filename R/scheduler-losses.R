# What the scheduler does with a batch that ended without values, and with errors that end a run.

# A death while no element runs is usually bad luck, and uses up no retries. But an element can
# also kill slaves by its mere arrival, so there is a limit.
max_blameless_losses <- 8L

take_loss <- function(run, index, reply) {
  if (run$job$is_map && !is.null(reply$body$still_packed)) {
    return(take_still_packed(run, index, reply))
  }
  rank <- reply$rank
  condition <- loss_condition(reply, run$job$limit)
  if (reply$outcome == "error") {
    # The slave or the master has no memory for the result.
    if (is.null(run$retries) || !nzchar(reply$problem)) raise_for(run, index, condition)
    if (length(index) == 1L) give_up_element(run, index, rank, condition)
    if (length(index) > 1L) retry_blameless(run, index, rank, condition)
    return()
  }
  if (is.null(run$retries)) {
    if (reply$outcome == "died") {
      busy <- running_commands(run$roster)
      condition <- with_other_deaths(condition, run$comm, busy, run$replies)
    }
    raise_for(run, guilty_element(index, reply), condition)
  }

  if (is_stopping(run)) {
    run$late_losses <- c(run$late_losses, list(reply))
    return()
  }

  if (isTRUE(condition$given_up)) {
    run$roster$retire(rank)
    if (run$roster$idle + run$roster$busy == 0L) raise_for(run, index, condition)
    if (!reply$started) {
      run$plan$give_back(index, rank)
      return(warn_of_idle_death(run$comm, reply))
    }
  }
  run$roster$set_has_job(rank, run$is_shipped)
  guilty <- guilty_element(index, reply)
  if (length(guilty) == 1L) {
    retry_around(run, index, guilty, rank, condition)
  } else {
    retry_blameless(run, index, rank, condition)
  }
}

guilty_element <- function(index, reply) index[index %in% reply$element]

raise_for <- function(run, index, condition) {
  condition$index <- index
  stop(as_told(condition))
}

# The error for a reply whose outcome is not a value.
loss_condition <- function(reply, limit = Inf) {
  switch(reply$outcome,
    error = ,
    died = reply$condition,
    timed_out = new_error(
      sprintf("Slave %d took longer than the timeout of %g s.", reply$rank, limit),
      c("rmpipp_timeout", "rmpipp_hang"),
      ranks = reply$rank
    ),
    new_error(
      sprintf("Slave %d was interrupted.", reply$rank), "rmpipp_slave_error",
      ranks = reply$rank
    )
  )
}

give_back_around <- function(run, index, element, rank) {
  for (part in list(index[index > element], index[index < element])) {
    if (length(part) > 0L) run$plan$give_back(part, rank)
  }
}

retry_around <- function(run, index, guilty, rank, condition) {
  give_back_around(run, index, guilty, rank)
  losses <- count_loss(run, "guilty", guilty)
  if (losses > run$retries) {
    return(give_up_element(run, guilty, rank, condition))
  }
  run$plan$give_back(guilty, rank)
  warn_of_retry(run, guilty, rank, condition, sprintf(" (retry %d of %d)", losses, run$retries))
}

# Halving finds an element that kills on its way in or out.
retry_blameless <- function(run, index, rank, condition) {
  if (length(index) == 1L && !isTRUE(condition$given_up) &&
    count_loss(run, "blameless", index) > max_blameless_losses) {
    return(give_up_element(run, index, rank, condition))
  }
  for (half in rev(.splitIndices(length(index), min(length(index), 2L)))) {
    run$plan$give_back(index[half], rank)
  }
  warn_of_retry(run, index, rank, condition)
}

count_loss <- function(run, kind, element) {
  key <- paste(kind, element)
  run$losses[[key]] <- sum(run$losses[key], 1L, na.rm = TRUE)
}

give_up_element <- function(run, element, rank, condition) {
  run$record(rank, element, list(try_error_value(condition)), element)
  # The slave goes on with other elements, and the run may never get to report its failures.
  if (inherits(condition, "rmpipp_slave_died") && !is_stopping(run)) {
    warn(
      sprintf("Element %d is not run again.", element),
      c("rmpipp_last_death", "rmpipp_slave_warning"), account_of_loss(condition),
      index = element, ranks = rank, cause = as_told(condition)
    )
  }
}

warn_of_retry <- function(run, index, rank, condition, note = "") {
  warn(
    sprintf("Running %s again%s.", number_list("element", index), note),
    "rmpipp_retry", account_of_loss(condition),
    index = index, ranks = rank, cause = as_told(condition)
  )
}

# An element's error is a value, so the hang detector does not know why its slave fell idle.
with_earlier_failure <- function(error, run) {
  if (length(run$failed) > 0L) {
    last <- run$failed[[length(run$failed)]]
    error$message <- join_lines(error$message, sprintf(
      "Before that, element %d had failed on slave %d: %s",
      last, run$ranks[[last]], failure_message(run$values[[last]])
    ))
  }
  error
}

# The path to a value that cannot travel starts at a batch or a job, which the user never sees.
with_users_path <- function(error, run) {
  route <- error$route
  # A variable that is fetched has its own name.
  if (is.null(route) || isTRUE(run$mirror$is_supplying)) {
    return(error)
  }
  enters <- function(label = route$steps$name[1L]) {
    identical(route$steps$move[1L], "element") && identical(route$steps$name[1L], label)
  }
  is_result <- route$name == "result" && enters("values")
  if (is_result) route <- start_further(route, "result")
  if ((is_result || route$name == "X") && enters()) {
    batch <- if (is.null(error$index)) run$in_transit else error$index
    route$steps$position[[1L]] <- error$index <- batch[[route$steps$position[[1L]]]]
  } else if (route$name %in% c("job", shipped_job) && enters()) {
    route <- start_further(route)
    if (route$name == "globals" && enters()) route <- start_further(route)
  }
  error$route <- route
  error$path <- route_path(route)
  error$message <- route_message(route)
  error
}
