# Slaves that nobody spawned by hand, and that no call of the user's is sure to close.

# Those of mpi_map() are on a communicator that no script uses. To the script they are closed, and
# yet the next map need not start any.
map_comm <- .Machine$integer.max

# The communicator for a map, with slaves on it. `count` is how many to start, if any are started.
slaves_for_map <- function(count = NULL) {
  if (cpp_launch_facts()$slave) {
    abort("mpi_map() cannot run on a slave.", details = "Use lapply() for the inner loop.")
  }
  if (cpp_comm_size(1L) > 0L) {
    return(1L)
  }
  if (!can_keep_map_slaves(count)) {
    start_implicit(map_comm, count, list(supervise = option("supervise"), count = count))
  }
  map_comm
}

# A step that asks for fewer uses some of them, since new ones would load all packages again.
can_keep_map_slaves <- function(count) {
  setting <- if (is_implicit(map_comm)) pools[[pool_key(map_comm)]]$setting
  if (!identical(setting$supervise, option("supervise"))) {
    return(FALSE)
  }
  if (is.null(count)) {
    return(is.null(setting$count) || setting$count == default_slave_count())
  }
  count <= pool_size(map_comm)
}

start_implicit <- function(comm, count, setting = list()) {
  spawn_quietly(comm, count)
  pools[[pool_key(comm)]]$setting <- setting
  logs <- pools[[pool_key(comm)]]$logs
  # Only the master's exit runs this, since `pools` lasts.
  reg.finalizer(pools, function(pools) delete_blank_logs(logs), onexit = TRUE)
}

spawn_quietly <- function(comm, count) {
  if (is.null(count)) {
    mpi.spawn.Rslaves(comm = comm, quiet = TRUE)
  } else {
    mpi.spawn.Rslaves(nslaves = count, comm = comm, quiet = TRUE)
  }
}

is_implicit <- function(comm) {
  !is.null(pool_id(comm)) && !is.null(pools[[pool_key(comm)]]$setting)
}

# Before slaves start on `comm`: implicit ones give up that number, and a map's give up their slots.
make_way_for_slaves <- function(comm) {
  for (held in Filter(is_implicit, unique(c(map_comm, comm)))) {
    logs <- pools[[pool_key(held)]]$logs
    mpi.close.Rslaves(dellog = FALSE, comm = held)
    delete_blank_logs(logs)
  }
}

# For calls that close or look at "the slaves", which after a map are the map's.
comm_or_map <- function(comm) {
  is_vacant <- check_whole(comm) == 1L && cpp_comm_size(1L) == 0L
  if (is_vacant && is_implicit(map_comm)) map_comm else comm
}

# A log starts with one line about its host. Output or a restart adds more.
delete_blank_logs <- function(logs) {
  logs <- logs[file.exists(logs)]
  is_blank <- function(log) length(readLines(log, 2L, warn = FALSE)) < 2L
  delete_logs(Filter(is_blank, logs))
}
