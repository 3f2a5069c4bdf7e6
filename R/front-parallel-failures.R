# Clearing up after a call of the parallel package that ends early.

# parallel pairs replies with calls by their order alone. After an error or Ctrl-C its caller will
# not read the replies that are due, so they must not stay for the next caller.
abandon_call <- function(shared) pool_cancel(1L, forget_unread(clusters_in_call(shared))$commands)

raise_deaths_of_call <- function(error, shared) {
  unread <- forget_unread(clusters_in_call(shared))
  on.exit(pool_cancel(1L, unread$commands))
  stop(as_told(with_other_deaths(error, 1L, unread$commands, unread$deaths)))
}

# Gives the `commands` of the calls that are still running, and the replies that tell of `deaths`.
forget_unread <- function(clusters, ranks = NULL) {
  unread <- list(commands = double(), deaths = list())
  for (shared in clusters) {
    dropped <- cpp_drop_node_calls(shared$id, if (is.null(ranks)) seq_along(shared$open) else ranks)
    shared$export <- NULL
    if (claim_holds(shared$claim)) unread <- Map(c, unread, dropped)
  }
  unread
}

# A cluster may be joined from the nodes of several. Only the caller's `cl` tells which.
clusters_in_call <- function(shared) {
  clusters <- list(shared)
  for (frame in sys.frames()) {
    if (!environmentName(topenv(frame)) %in% c("parallel", "snow")) next
    cl <- tryCatch(get0("cl", frame, inherits = FALSE), condition = function(problem) NULL)
    nodes <- if (is.list(cl)) Filter(function(node) inherits(node, "rmpipp_node"), unclass(cl))
    joined <- lapply(nodes, .subset2, "shared")
    if (any(vapply(joined, identical, NA, shared))) clusters <- unique(c(clusters, joined))
  }
  clusters
}
