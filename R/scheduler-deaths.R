# Telling the user of each death once, and in the call that it belongs to.

# Gives `condition`, which must be signalled next. Until then, the slaves whose deaths it holds take
# no work, and fail any call that needs them. So no death goes untold, however a call ends.
as_told <- function(condition, comm) {
  if (inherits(condition, "rmpipp_slave_died")) acknowledge(condition$deaths, comm)
  condition
}

# Gives whether any of the deaths was still pending.
acknowledge <- function(deaths, comm) {
  is_news <- function(i) cpp_acknowledge_death(comm, deaths$rank[[i]], deaths$pid[[i]])
  any(vapply(seq_along(deaths$rank), is_news, NA))
}

# A death's message starts by saying that the call failed. This is the line that says what happened.
account_of_loss <- function(condition) {
  lines <- trimws(strsplit(conditionMessage(condition), "\n", fixed = TRUE)[[1L]])
  c(grep("^Slave ", lines, value = TRUE), lines)[[1L]]
}

# What kills one slave often kills the others. A death that nobody has waited for would fail the
# next call, so the commands `eras` get a moment to end, as in mpi.remote.exec(). Their deaths, and
# those among `replies`, are added to `error`.
with_other_deaths <- function(error, comm, eras, replies = list(), patience = 0.5) {
  deadline <- cpp_steady_seconds() + patience
  while (length(eras) > 0L && (left <- deadline - cpp_steady_seconds()) > 0) {
    more <- tryCatch(cpp_await(comm, eras, FALSE, left, "cancel"), rmpipp_error = function(e) NULL)
    if (length(more) == 0L) break
    replies <- c(replies, more)
  }
  accounts <- character()
  for (reply in replies) {
    if (reply$outcome != "died" || reply$rank %in% error$ranks) next
    other <- fault_condition(reply$death)
    accounts <- c(accounts, account_of_loss(other))
    error$ranks <- sort(c(error$ranks, other$ranks))
    error$deaths <- rbind(error$deaths, other$deaths)
    error$given_up <- error$given_up || other$given_up
  }
  if (length(accounts) > 0L) {
    error$message <- join_lines(error$message, c(
      sprintf("In all, %s died.", number_list("slave", error$ranks)), utils::head(accounts, 3L)
    ))
  }
  error
}

# For a slave that was dead before its work reached it. One that is given up stays dead, and is
# mentioned only the first time.
warn_of_idle_death <- function(comm, reply) {
  key <- pool_key(comm)
  rank <- reply$rank
  if (rank %in% pools[[key]]$known_given_up) {
    return()
  }
  if (reply$condition$given_up) {
    pools[[key]]$known_given_up <- c(pools[[key]]$known_given_up, rank)
    text <- sprintf("Slave %d has been given up, and gets no more work.", rank)
  } else if (acknowledge(reply$condition$deaths, comm)) {
    text <- c(sprintf("R on slave %d had died and was restarted.", rank), after_restart)
  } else {
    return()
  }
  warn(
    text[[1L]], "rmpipp_slave_warning", c(account_of_loss(reply$condition), text[-1L]),
    ranks = rank, cause = reply$condition
  )
}
