#' A cluster for the parallel package
#'
#' `mpi_cluster()` makes the slaves available to every function of \pkg{parallel}, and to packages
#' that take a cluster, such as \pkg{boot}. From R 4.5, `parallel::makeCluster(n, type = "RMPIPP")`
#' does the same once rmpipp is loaded.
#'
#' It uses the slaves on communicator 1, or starts them. [parallel::stopCluster()] closes the slaves
#' only if the cluster started them, and only when all its nodes have been stopped.
#'
#' Results and errors are those of a socket cluster, and warnings are relayed as well. If a slave
#' dies, the call raises `rmpipp_slave_died` and the cluster stays usable: the new slave has the
#' packages that were attached and the variables from [parallel::clusterExport()]. A death or
#' Ctrl-C cancels the other nodes' tasks, so that a later call never gets their results.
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
    # The calls whose answers have not been read, oldest first. The era is NA once one is here.
    ranks = integer(), eras = double(), answers = list()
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
  node <- unclass(node)
  shared <- node$shared
  if (!shared$open[[node$rank]] || !claim_holds(shared$claim)) {
    abort("This cluster has been stopped.", details = "Make a new one with mpi_cluster().")
  }
  on.exit(drop_unread(shared))
  call <- data$data
  if (identical(environment(call$fun), shared$export_home) && length(call$args) == 2L) {
    queue_export(shared, node$rank, call$args)
    era <- NA_real_
  } else {
    if (!is.null(shared$export)) flush_export(shared)
    era <- pool_submit(
      shared$claim$comm, node$rank, "run_node_call", call[c("fun", "args")], "mpi_cluster"
    )
  }
  answer <- list(type = "VALUE", value = NULL, success = TRUE, time = c(0, 0, 0), tag = call$tag)
  shared$ranks <- c(shared$ranks, node$rank)
  shared$eras <- c(shared$eras, era)
  shared$answers <- c(shared$answers, list(answer))
  on.exit()
  invisible()
}

receive_from_node <- function(node) {
  node <- unclass(node)
  next_answer(node$shared, node$rank)$value
}

receive_from_cluster <- function(cl) {
  nodes <- unclass(cl)
  ranks <- integer(length(nodes))
  for (i in seq_along(nodes)) ranks[[i]] <- .subset2(nodes[[i]], "rank")
  next_answer(.subset2(nodes[[1L]], "shared"), ranks)
}

# The answer to the oldest call of one of `ranks`, and the position of that rank.
next_answer <- function(shared, ranks) {
  on.exit(drop_unread(shared))
  if (!is.null(shared$export)) flush_export(shared)
  oldest <- match(ranks, shared$ranks)
  oldest <- oldest[!is.na(oldest)]
  if (length(oldest) == 0L) abort("No node of this cluster has a call to answer.")
  if (!anyNA(shared$eras[oldest])) await_answers(shared, shared$eras[oldest])
  call <- min(oldest[is.na(shared$eras[oldest])])
  answer <- list(node = match(shared$ranks[[call]], ranks), value = shared$answers[[call]])
  keep_unread(shared, -call)
  on.exit()
  answer
}

await_answers <- function(shared, eras) {
  for (reply in pool_await(shared$claim$comm, eras, "mpi_cluster")) {
    call <- match(reply$era, shared$eras)
    shared$eras[[call]] <- NA_real_
    if (reply$outcome != "value") {
      if (reply$outcome != "error" || is_masters_error(reply)) stop(loss_condition(reply))
      # parallel knows an error by this class.
      text <- conditionMessage(reply$condition)
      reply$value <- structure(text, class = c("snow-try-error", "try-error"))
      shared$answers[[call]]$success <- FALSE
    }
    shared$answers[[call]]["value"] <- list(reply$value)
  }
}

keep_unread <- function(shared, calls) {
  shared$ranks <- shared$ranks[calls]
  shared$eras <- shared$eras[calls]
  shared$answers <- shared$answers[calls]
}

# parallel pairs replies with calls by their order alone. After an error or Ctrl-C its caller will
# not read the replies that are due, so they must not stay for the next caller.
drop_unread <- function(shared, ranks = shared$ranks) {
  dropped <- shared$ranks %in% ranks
  eras <- shared$eras[dropped]
  keep_unread(shared, !dropped)
  shared$export <- NULL
  if (claim_holds(shared$claim)) pool_cancel(shared$claim$comm, eras[!is.na(eras)])
}

close_node <- function(node) {
  shared <- node$shared
  drop_unread(shared, node$rank)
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
run_node_call <- function(call) do.call(call$fun, call$args, quote = TRUE, envir = globalenv())
