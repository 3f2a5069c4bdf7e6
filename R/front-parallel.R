#' A cluster for the parallel package
#'
#' `mpi_cluster()` makes the slaves available to every function of \pkg{parallel}, and to packages
#' that take a cluster, such as \pkg{boot}. From R 4.5, `parallel::makeCluster(n, type = "RMPIPP")`
#' does the same once rmpipp is loaded.
#'
#' It uses the slaves on communicator 1, or starts them. [parallel::stopCluster()] closes the slaves
#' only if the cluster started them, and only when all its nodes have been stopped.
#'
#' Results and errors are those of a socket cluster, except that warnings are relayed as well, and
#' a result that is a connection comes back as `NULL`.
#'
#' If a slave dies, the call raises `rmpipp_slave_died` and the cluster stays usable: the new slave
#' has the packages that were attached and the variables from [parallel::clusterExport()]. A death
#' or Ctrl-C cancels the other nodes' tasks, so that a later call never gets their results.
#' Slaves that die within half a second of the first are named in the same error.
#'
#' The load-balanced functions refuse a cluster that is joined from the nodes of several
#' `mpi_cluster()` calls. Take subsets of one cluster instead.
#'
#' @param n The number of nodes, a whole number. `NULL` means all the running slaves, or if there
#'   are none, as many as [mpi.spawn.Rslaves()] would start.
#' @return A list of nodes, of class `c("rmpipp_cluster", "cluster")`.
#' @export
#' @examples
#' \donttest{
#' cl <- mpi_cluster(2)
#' parallel::parSapply(cl, 1:4, function(i) i^2)
#' parallel::stopCluster(cl)
#' }
mpi_cluster <- function(n = NULL) {
  claim <- claim_slaves(n, "n")
  shared <- list2env(parent = emptyenv(), list(
    claim = claim, open = rep(TRUE, claim$count), export = NULL, export_home = export_home(),
    id = scheduler$jobs <- scheduler$jobs + 1
  ))
  new_node <- function(rank) structure(list(rank = rank, shared = shared), class = "rmpipp_node")
  structure(lapply(seq_len(claim$count), new_node), class = c("rmpipp_cluster", "cluster"))
}

register_cluster_type <- function() {
  register <- asNamespace("parallel")$registerClusterType
  start <- function(spec, ...) mpi_cluster(spec)
  # It warns if the package is loaded for a second time.
  if (!is.null(register)) suppressWarnings(register("RMPIPP", start))
}

#' @export
print.rmpipp_cluster <- function(x, ...) {
  ranks <- vapply(x, function(node) node$rank, 0L)
  cat("rmpipp cluster of ", if (length(x) > 0L) number_list("slave", ranks) else "no slaves", "\n",
    sep = ""
  )
  invisible(x)
}

#' @export
print.rmpipp_node <- function(x, ...) {
  cat("rmpipp cluster node on slave ", x$rank, "\n", sep = "")
  invisible(x)
}

#' @rawNamespace S3method(parallel::sendData, rmpipp_node, send_to_node)
#' @rawNamespace S3method(parallel::recvData, rmpipp_node, receive_from_node)
#' @rawNamespace S3method(parallel::recvOneData, rmpipp_cluster, receive_from_cluster)
#' @rawNamespace S3method(parallel::closeNode, rmpipp_node, close_node)
#' @rawNamespace S3method(snow::sendData, rmpipp_node, send_to_node)
#' @rawNamespace S3method(snow::recvData, rmpipp_node, receive_from_node)
#' @rawNamespace S3method(snow::recvOneData, rmpipp_cluster, receive_from_cluster)
#' @rawNamespace S3method(snow::closeNode, rmpipp_node, close_node)
NULL

send_to_node <- function(node, data) {
  if (data$type != "EXEC") {
    return(invisible())
  }
  rank <- .subset2(node, "rank")
  shared <- .subset2(node, "shared")
  on.exit(abandon_call(shared))
  if (!shared$open[[rank]] || !claim_holds(shared$claim)) {
    abort("This cluster has been stopped.", details = "Make a new one with mpi_cluster().")
  }
  call <- data$data
  if (length(call$args) == 2L && identical(environment(call$fun), shared$export_home)) {
    queue_export(shared, rank, call$args)
    call <- NULL
  } else if (!is.null(shared$export)) {
    flush_export(shared)
  }
  cpp_call_node(shared$id, 1L, rank, call[c("fun", "args")], data$data$tag)
  on.exit()
}

receive_from_node <- function(node) {
  next_answer(.subset2(node, "shared"), .subset2(node, "rank"))$value
}

receive_from_cluster <- function(cl) {
  ranks <- NULL
  shared <- .subset2(.subset2(cl, 1L), "shared")
  for (node in cl) {
    ranks[length(ranks) + 1L] <- .subset2(node, "rank")
    if (.subset2(node, "shared")$id != shared$id) refuse_joined(shared)
  }
  next_answer(shared, ranks)
}

refuse_joined <- function(shared) {
  abandon_call(shared)
  abort(
    "The load cannot be balanced over nodes from different calls of mpi_cluster().",
    details = "Make one cluster, and take subsets of it, as in cl[c(1, 3)]."
  )
}

# The answer to the oldest call of one of `ranks`, and the position of that rank.
next_answer <- function(shared, ranks) {
  on.exit(abandon_call(shared))
  if (!is.null(shared$export)) flush_export(shared)
  read <- cpp_read_node(shared$id, 1L, ranks)
  reply <- open_reply(read[[3L]])
  success <- reply$outcome == "value"
  if (!success) {
    if (reply$outcome == "died") raise_deaths_of_call(reply$condition, shared)
    if (reply$outcome != "error" || is_masters_error(reply)) stop(loss_condition(reply))
    # parallel knows an error by this class.
    text <- conditionMessage(reply$condition)
    reply$value <- structure(text, class = c("snow-try-error", "try-error"))
  }
  on.exit()
  list(node = read[[1L]], value = list(
    type = "VALUE", value = reply$value, success = success, time = c(0, 0, 0), tag = read[[2L]]
  ))
}

close_node <- function(node) {
  shared <- node$shared
  pool_cancel(1L, forget_unread(list(shared), node$rank)$commands)
  shared$open[[node$rank]] <- FALSE
  if (!any(shared$open)) release_claim(shared$claim)
}

# clusterExport() sends each node in turn a function from this environment, a name and a value.
export_home <- function() {
  home <- environment(parallel::clusterExport)
  if (isNamespace(home)) emptyenv() else home
}

# Gathered into one shipment, the value is held once on each host, and survives a restart.
queue_export <- function(shared, rank, args) {
  if (!identical(shared$export$args, args)) flush_export(shared)
  shared$export <- list(args = args, ranks = union(shared$export$ranks, rank))
}

flush_export <- function(shared) {
  export <- shared$export
  if (!is.null(export)) {
    shared$export <- NULL
    pool_ship(
      shared$claim$comm, export$args[[1L]], export$args[[2L]], "clusterExport",
      to = export$ranks
    )
  }
}

# The handler on the slave.
run_node_call <- function(call) {
  has_code <- FALSE
  for (i in seq_along(call$args)) has_code <- has_code || is_code(call$args[[i]])
  value <- do.call(call$fun, call$args, quote = has_code, envir = globalenv())
  # As from clusterEvalQ(cl, log <- file(...)), where nobody wants the value.
  if (!is.object(value) || !inherits(value, "connection")) value
}
