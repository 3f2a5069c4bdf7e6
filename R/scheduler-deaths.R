# Telling the user of each death once, and in the call that it belongs to.

# The one way to tell of deaths. Gives `condition`, which must be signalled next. Until then, the
# slaves whose deaths it holds take no work, and fail any call that needs them. So no death goes
# untold, however a call ends.
as_told <- function(condition) {
  if (inherits(condition, "rmpipp_slave_died")) acknowledge(condition$deaths)
  condition
}

# Gives whether any of the deaths was still pending.
acknowledge <- function(deaths) {
  any(as.logical(Map(cpp_acknowledge_death, deaths$rank, deaths$pid)))
}

# What happened to the slave, without the call that it has failed.
account_of_loss <- function(condition) {
  c(condition$deaths$account, conditionMessage(condition))[[1L]]
}

# What kills one slave often kills the others. A death that nobody has waited for would fail the
# next call, so the `commands` get a moment to end, as in mpi.remote.exec(). Their deaths, and
# those among `replies`, are added to `error`.
with_other_deaths <- function(error, comm, commands, replies = list(), patience = 0.5) {
  deadline <- cpp_steady_seconds() + patience
  while (length(commands) > 0L && (left <- deadline - cpp_steady_seconds()) > 0) {
    more <- tryCatch(
      cpp_await(comm, commands, FALSE, left, "cancel"),
      rmpipp_error = function(e) NULL
    )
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
  } else if (acknowledge(reply$condition$deaths)) {
    text <- c(sprintf("R on slave %d had died and was restarted.", rank), after_restart)
  } else {
    return()
  }
  warn(
    text[[1L]], "rmpipp_slave_warning", c(account_of_loss(reply$condition), text[-1L]),
    ranks = rank, cause = reply$condition
  )
}
