# resolved() under plan(cluster, workers = mpi_cluster()).
#
# future can poll only sockets and Rmpi's nodes, has no generic for others, and waits for their
# value instead. So a future that is sent to one of our nodes gets a class with a method of its own.

#' @rawNamespace S3method(parallelly::as.cluster, rmpipp_cluster, as_future_cluster)
#' @rawNamespace S3method(parallel::sendData, rmpipp_future_node, send_future_to_node)
#' @rawNamespace S3method(future::resolved, RmpippClusterFuture, is_cluster_future_resolved)
NULL

# plan(cluster) calls this. Other users of a cluster are spared the search for a future.
as_future_cluster <- function(x, ...) {
  x[] <- lapply(x, function(node) {
    if (inherits(node, "rmpipp_node")) class(node) <- union("rmpipp_future_node", class(node))
    node
  })
  x
}

send_future_to_node <- function(node, data) {
  # The node interface has no place for the future, which only the caller knows.
  for (frame in rev(sys.frames())) {
    if (environmentName(topenv(frame)) != "future") next
    future <- get0("future", frame, inherits = FALSE)
    if (inherits(future, "ClusterFuture")) {
      class(future) <- union("RmpippClusterFuture", class(future))
      future$rmpipp_node <- node
    }
    break
  }
  send_to_node(node, data)
}

is_cluster_future_resolved <- function(x, ...) {
  if (x$state == "created" || !is.null(x$result)) {
    return(NextMethod())
  }
  node <- x$rmpipp_node
  # A failure is for value() to raise.
  is_busy <- tryCatch(cpp_is_node_busy(node$shared$id, 1L, node$rank), error = function(e) FALSE)
  if (is_busy) {
    return(FALSE)
  }
  tryCatch(future::result(x), FutureError = function(error) if (is.null(x$result)) stop(error))
  TRUE
}
