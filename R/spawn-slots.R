# How many slaves a job has room for.

default_slave_count <- function() {
  facts <- cpp_launch_facts()
  if (is.na(facts$size)) {
    return(allowed_cores())
  }
  if (facts$size > 1L && !facts$spawned) {
    return(facts$size - 1L)
  }
  max(1L, free_slots())
}

# A map's own slaves give up theirs when others start.
free_slots <- function() {
  comms <- setdiff(open_pool_comms(), if (is_implicit(map_comm)) map_comm)
  max(0L, mpi.universe.size() - 1L - sum(vapply(comms, pool_size, 0L)))
}

# Hydra tries any name. If that fails it quits, and leaves its daemons on the other hosts behind.
refuse_unknown_hosts <- function(hosts) {
  if (length(hosts) == 0L || can(cpp_launchers()[[1L]], "refuse hosts")) {
    return(invisible())
  }
  names <- unique(sub(".*@", "", hosts))
  unknown <- Filter(function(name) is.null(suppressWarnings(utils::nsl(name))), names)
  if (length(unknown) > 0L) {
    abort(
      sprintf("`hosts` names %s, which cannot be found.", host_list(unknown)), "rmpipp_spawn_error",
      "Check the names against the host file or the scheduler's allocation."
    )
  }
}

# MPI's own answer is a crash or a hang, often enough.
refuse_hopeless_spawn <- function(count) {
  facts <- cpp_launch_facts()
  if (facts$size %in% c(NA, 1L) && !facts$standby) refuse_launch(cpp_explain_no_spawn(count))
  if (!identical(facts$size, 1L) || is.na(facts$universe) || count <= free_slots() ||
    !spans_hosts()) {
    return(invisible())
  }
  abort(
    sprintf(
      "There are too few slots for %d slaves: the job has %d, of which %d are free.",
      count, mpi.universe.size(), free_slots()
    ),
    "rmpipp_spawn_error",
    c(
      "Across hosts each slave needs a slot of its own, and so does the master.",
      "Leave `nslaves` out, or ask for more (Slurm's `--ntasks`, or `slots=` in the host file)."
    )
  )
}

# MPI tells only of hosts that have ranks already. But mpirun and its daemons, one on each host of
# the job, keep connections to each other.
spans_hosts <- function() {
  process <- ps::ps_handle()
  tryCatch(
    {
      while (!cpp_is_launcher(ps::ps_name(process))) process <- ps::ps_parent(process)
      sockets <- ps::ps_connections(process)
      is_link <- sockets$state %in% "CONN_ESTABLISHED" & sockets$fd > 2L
      any(is_link & sockets$laddr != sockets$raddr, na.rm = TRUE)
    },
    # There is no launcher among the ancestors, or it may not be looked at.
    error = function(error) FALSE
  )
}
