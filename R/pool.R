# What the scheduler and the other front ends need of a pool of slaves.

# The pools that this master has opened, and a count of them.
pools <- list2env(list(opened = 0L))

pool_key <- function(comm) paste0("comm", comm)

# Differs for each spawn; NULL without slaves.
pool_id <- function(comm) {
  if (comm != 0L && cpp_comm_size(comm) > 0L) pools[[pool_key(comm)]]$id
}

open_pool_comms <- function() {
  comms <- as.integer(sub("comm", "", ls(pools, pattern = "^comm")))
  Filter(function(comm) !is.null(pool_id(comm)), comms)
}

pool_size <- function(comm) {
  size <- cpp_comm_size(comm) - 1L
  if (size < 1L) {
    cpp_comm_rank(comm)
    abort(sprintf("Communicator %d has no slaves. Start them with mpi.spawn.Rslaves().", comm))
  }
  size
}

ensure_slaves <- function(n = NULL) {
  started <- cpp_comm_size(1L) == 0L
  if (started) spawn_quietly(1L, n)
  list(comm = 1L, started = started)
}

# Has the slaves `to` run this package's function `handler` on `data`. Gives the command's id.
# `call` is the user's function, and `label` what reports show the slaves to be doing. Commands
# with the same `queue`, a positive number, can be awaited without being listed. With the digest of
# a `description` (mirror.R), the slave runs it in the session of the map with that number.
pool_submit <- function(comm, to, handler, data, call, label = call, queue = 0,
                        description = NULL) {
  cpp_give_task(comm, to, "ask", handler, data, call, label, queue, description)
}

# The same without a reply.
pool_post <- function(comm, to, handler, data, call, label = call) {
  invisible(cpp_give_task(comm, to, "run", handler, data, call, label))
}

# The replies to `commands`, or else those in `queue`, that are there after at most `patience`
# seconds for the first.
pool_await <- function(comm, commands, call, patience = Inf, queue = 0) {
  lapply(cpp_await(comm, commands, FALSE, patience, call, queue), open_reply)
}

# Every slave's reply to `command_id`, by rank. A death is one of them, and stops no other slave.
pool_await_each <- function(comm, command_id, call) {
  on.exit(pool_cancel(comm, command_id))
  replies <- vector("list", pool_size(comm))
  while (any(lengths(replies) == 0L)) {
    for (reply in pool_await(comm, command_id, call)) replies[[reply$rank]] <- reply
  }
  on.exit()
  replies
}

pool_cancel <- function(comm, commands) {
  if (length(commands) > 0L && cpp_comm_size(comm) > 0L) cpp_cancel_commands(comm, commands)
}

pool_ship <- function(comm, name, value, call, to = integer()) {
  ship_all(comm, stats::setNames(list(value), name), call, to)
}

# Assigns the elements of `values` on the slaves, by their names.
ship_all <- function(comm, values, call, to = integer()) {
  failures <- cpp_ship(comm, to, as.character(names(values)), values, call)
  if (length(failures) > 0L) raise_reply_errors(lapply(failures, open_reply))
  invisible()
}
