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
    claim = claim, open = rep(TRUE, claim$count), export = NULL,
    # For each node, the calls whose replies have not been read, oldest first.
    unread = rep(list(list()), claim$count)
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
  shared <- node$shared
  rank <- node$rank
  if (!shared$open[[rank]] || !claim_holds(shared$claim)) {
    abort("This cluster has been stopped.", details = "Make a new one with mpi_cluster().")
  }
  task <- list(tag = data$data$tag)
  in_step(shared, {
    if (is_export(data$data)) {
      queue_export(shared, rank, data$data$args)
    } else {
      flush_export(shared)
      task$era <- pool_submit(
        shared$claim$comm, rank, "run_node_call", data$data[c("fun", "args")], "mpi_cluster"
      )
    }
  })
  shared$unread[[rank]] <- c(shared$unread[[rank]], list(task))
  invisible()
}

receive_from_node <- function(node) receive_from_cluster(list(node))$value

receive_from_cluster <- function(cl) {
  shared <- cl[[1L]]$shared
  ranks <- vapply(cl, function(node) node$rank, 0L)
  in_step(shared, {
    flush_export(shared)
    rank <- await_node(shared, ranks[lengths(shared$unread[ranks]) > 0L])
    task <- shared$unread[[rank]][[1L]]
    shared$unread[[rank]] <- shared$unread[[rank]][-1L]
  })
  value <- list(
    type = "VALUE", value = task$result$value, success = !isTRUE(task$result$failed),
    time = c(NA, NA, sum(task$result$seconds)), tag = task$tag
  )
  list(node = match(rank, ranks), value = value)
}

# Gives one of `ranks` whose oldest call has its result.
await_node <- function(shared, ranks) {
  if (length(ranks) == 0L) abort("No node of this cluster has a call to answer.")
  eras <- vapply(shared$unread[ranks], function(tasks) c(tasks[[1L]]$era, NA_real_)[[1L]], 0)
  if (anyNA(eras)) {
    return(ranks[is.na(eras)][[1L]])
  }
  replies <- pool_await(shared$claim$comm, eras, "mpi_cluster")
  for (reply in replies) {
    shared$unread[[reply$rank]][[1L]]$era <- NULL
    shared$unread[[reply$rank]][[1L]]$result <- reply$value
  }
  for (reply in replies) if (reply$outcome != "value") stop(loss_condition(reply))
  replies[[1L]]$rank
}

# parallel pairs replies with calls by their order alone. If `code` does not return, its caller
# will not read the replies that are due, so they must not stay for the next caller.
in_step <- function(shared, code) {
  on.exit(drop_unread(shared, seq_along(shared$unread)))
  code
  on.exit()
}

drop_unread <- function(shared, ranks) {
  eras <- unlist(lapply(unlist(shared$unread[ranks], recursive = FALSE), function(task) task$era))
  shared$unread[ranks] <- list(list())
  shared$export <- NULL
  if (claim_holds(shared$claim)) pool_cancel(shared$claim$comm, eras)
}

close_node <- function(node) {
  shared <- node$shared
  drop_unread(shared, node$rank)
  shared$open[[node$rank]] <- FALSE
  if (!any(shared$open)) release_claim(shared$claim)
}

# clusterExport() sends the same assignment to each node in turn. Gathered into one shipment, the
# value is held once on each host, and a restarted slave gets it back.
is_export <- function(call) {
  home <- environment(parallel::clusterExport)
  !isNamespace(home) && identical(environment(call$fun), home) && length(call$args) == 2L
}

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

# The handler on the slave. parallel knows an error by its class.
run_node_call <- function(call) {
  started <- cpp_steady_seconds()
  failed <- FALSE
  value <- tryCatch(
    do.call(call$fun, call$args, quote = TRUE, envir = globalenv()),
    error = function(error) {
      failed <<- TRUE
      structure(conditionMessage(error), class = c("snow-try-error", "try-error"))
    }
  )
  list(value = value, failed = failed, seconds = cpp_steady_seconds() - started)
}
