# Made-up states of ranks, with the fields of src/watch/state.h.

any_source <- -1

in_state <- function(activity, call = "", ...) {
  list(answered = TRUE, activity = activity, call = call, seconds = 62, ...)
}

receiving <- function(from, tag = 1, quorum = "all", call = "mpi.recv.Robj", ...) {
  needs <- lapply(from, function(rank) list(from = rank, tag = tag))
  in_state("waiting", call, wait = list(kind = "messages", quorum = quorum, needs = needs), ...)
}

awaiting_replies <- function(from, quorum = "all", ...) {
  state <- receiving(from, -1, quorum, "mpi.remote.exec", ...)
  state$wait$kind <- "results"
  state
}

collecting <- function(operation = "mpi.barrier", fingerprint = list(), ...) {
  wait <- list(kind = "collective", fingerprint = c(operation = operation, fingerprint))
  in_state("waiting", operation, wait = wait, ...)
}

# Numbers the states, and lets all waits be on one communicator of all ranks.
made_up_job <- function(..., states = list(...), has_master = TRUE) {
  everybody <- list(first = 0, size = length(states))
  for (i in seq_along(states)) {
    states[[i]]$rank <- i - 1
    if (!is.null(states[[i]]$wait)) {
      states[[i]]$wait$group <- everybody
      states[[i]]$wait$needs <- lapply(states[[i]]$wait$needs, c, list(group = everybody))
    }
  }
  list(has_master = has_master, ranks = states)
}

stuck_in <- function(...) rmpipp:::cpp_find_stuck(made_up_job(...))

# The condition that `rank` would get, or NULL.
explained <- function(job, verdict = "stuck", rank = 0, limit = 60, dir = tempfile("report")) {
  result <- rmpipp:::cpp_explain(job, verdict, rank, limit, dir)
  if (!is.null(result)) rmpipp:::fault_condition(result$fault)
}
