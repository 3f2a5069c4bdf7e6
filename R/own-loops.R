# Slaves that loop over mpi.bcast.cmd() themselves, as Rmpi's do: in a script that is given to
# mpi.spawn.Rslaves(), or in a copy of Rmpi's Rprofile.

own_loop <- list2env(list(
  has_begun = FALSE, is_in_profile = FALSE, is_over = FALSE, has_broken = FALSE
))

# What mpi.bcast.cmd() gives on a slave.
next_own_command <- function(comm, from) {
  if (!own_loop$has_begun && is_in_profile()) stay_in_profile()
  own_loop$has_begun <- TRUE
  command <- serve_commands(comm, from, hands_over = TRUE)
  own_loop$is_over <- is.null(command)
  own_loop$has_broken <- own_loop$is_over && !own_loop$has_broken
  if (!own_loop$is_over) {
    command[[1L]]
  } else if (own_loop$has_broken || !cpp_launch_facts()$slave) {
    quote(break)
  } else {
    # The loop has gone on after `break`, so it waits for the word by which Rmpi closes slaves.
    "kaerb"
  }
}

# After an error or an interrupt in a profile, R goes on to .First() and the master's script.
stay_in_profile <- function() {
  own_loop$is_in_profile <- TRUE
  attach_again(getOption("defaultPackages"))
  leave <- function() {
    if (cpp_launch_facts()$slave) {
      if (!own_loop$is_over) serve_master()
      follow_master(can_leave_r = FALSE)
    }
    quit("no", status = if (own_loop$is_over) 0L else 1L, runLast = FALSE)
  }
  list2env(list(.First = leave), globalenv())
}

# Rmpi's profile makes the slaves' communicator with mpi.comm.dup(0, 1), on every rank.
is_rmpi_profile_dup <- function(comm, newcomm) {
  facts <- cpp_launch_facts()
  is_fresh_job <- isTRUE(facts$size > 1L) && !facts$adopted && !facts$spawned
  is_fresh_job && isTRUE(comm == 0) && newcomm == 1L && is_in_profile() &&
    mpi.comm.is.null(1L) && !cpp_comm_facts(0L)$plain
}

# The other ranks return to the profile, as slaves without a supervisor.
adopt_for_rmpi_profile <- function() {
  cpp_adopt()
  if (cpp_launch_facts()$slave) {
    return(cpp_follow_master())
  }
  pools$is_adopting <- TRUE
  on.exit(pools$is_adopting <- FALSE)
  open_pool(
    1L, cpp_comm_size(0L) - 1L,
    hosts = character(), supervised = FALSE, daemon = "Rprofile", needlog = FALSE, quiet = TRUE
  )
}

# The master may want slaves again, and would then count on this rank.
follow_master_after_profile <- function() {
  if (own_loop$is_in_profile && own_loop$is_over && cpp_launch_facts()$slave) {
    own_loop$is_in_profile <- FALSE
    follow_master(can_leave_r = FALSE)
  }
}

# Ranks that a script has put into a loop by itself are no pool, but Rmpi closes them all the same.
close_own_loops <- function(comm) {
  do.call(mpi.bcast.cmd, list(quote(break), comm = comm))
  mpi.comm.free(comm)
}

has_own_loops <- function(comm) {
  facts <- cpp_comm_facts(comm)
  comm != 0L && !facts$pool && !facts$plain && cpp_comm_rank(comm) == 0L
}

# Rmpi's master broadcasts `nonblock` and `sleep` to new slaves. Only the script can tell whether it
# waits for those, or for an integer and a double that the master's own code will send.
expects_rmpi_settings <- function(script) {
  code <- tryCatch(parse(script, keep.source = FALSE), error = function(error) NULL)
  first <- utils::head(find_broadcasts(code), 2L)
  if (!identical(lapply(first, `[[`, "type"), list(1, 2))) {
    return(FALSE)
  }
  variables <- first[[1L]]$variables
  length(variables) == 0L || any(grepl("non.?block", variables, ignore.case = TRUE)) ||
    any(variables %in% passed_as_nonblock(code))
}

passed_as_nonblock <- function(code) {
  if (is.call(code) || is.expression(code)) {
    c(all.vars(as.list(code)[["nonblock"]]), unlist(lapply(as.list(code), passed_as_nonblock)))
  }
}

# For each call of mpi.bcast(), in order, its `type` and the variables that its data go into.
find_broadcasts <- function(code, variables = character()) {
  if (!(is.call(code) || is.expression(code)) || !"mpi.bcast" %in% all.names(code)) {
    return(list())
  }
  name <- if (is.call(code)) deparse1(code[[1L]]) else ""
  if (sub("^.*:", "", name) == "mpi.bcast") {
    call <- quietly(match.call(mpi.bcast, code, envir = emptyenv()))
    type <- if (is.numeric(call$type)) as.double(call$type)
    return(list(list(type = type, variables = c(variables, all.vars(call$x)))))
  }
  if (name %in% c("<-", "<<-", "=", "assign")) variables <- deparse1(code[[2L]])
  do.call(c, lapply(unname(as.list(code)), find_broadcasts, variables))
}

# Gives a function that sends them, so that bad values are refused before the spawn.
plan_rmpi_settings <- function(script, comm, nonblock, sleep) {
  if (is.null(script) || !expects_rmpi_settings(script)) {
    return(function() NULL)
  }
  nonblock <- check_flag(nonblock)
  sleep <- if (identical(as_seconds(sleep), 0)) 0 else check_seconds(sleep)
  function() {
    mpi.bcast(as.integer(nonblock), type = 1, comm = comm)
    mpi.bcast(sleep, type = 2, comm = comm)
  }
}
