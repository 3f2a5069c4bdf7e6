#' Resolve futures on the slaves
#'
#' `plan(mpi_future)` makes the slaves the workers of \pkg{future}, and so of \pkg{future.apply} and
#' the other packages that build on it. It needs future 1.49.0 or later.
#'
#' It uses the slaves on communicator 1, or starts them. The next `plan()` closes the slaves only if
#' this one started them. A slave runs one future at a time, and `future()` waits for a free one.
#' `resolved()` never waits. `cancel()` interrupts the slave, which is replaced if it does not stop.
#' Inside a future, `availableCores()` is 1.
#'
#' Output and conditions reach the master when a future ends. Those of class `immediateCondition`,
#' such as the updates of \pkg{progressr}, come while it runs, whenever the master waits for a
#' future or calls `resolved()`.
#'
#' If a slave dies, `value()` raises a `FutureError` that is also an `rmpipp_slave_died`. The slave
#' restarts, and `reset()` lets the future run again. A slave that died before a future reached it
#' gives a warning, and the future runs all the same.
#'
#' @param ... Further settings that `plan()` passes to `future::FutureBackend()`, such as `gc`.
#' @param workers The number of slaves to use, as a whole number or a function that gives one.
#'   `NULL` means all the running slaves, or if there are none, as many as [mpi.spawn.Rslaves()]
#'   would start.
#' @return Nothing: pass `mpi_future` to `future::plan()`, and do not call it.
#' @export
#' @examples
#' \donttest{
#' if (requireNamespace("future", quietly = TRUE) && packageVersion("future") >= "1.49.0") {
#'   future::plan(mpi_future, workers = 2)
#'   print(future::value(future::future(mpi.comm.rank())))
#'   future::plan(future::sequential)
#' }
#' }
mpi_future <- function(..., workers = NULL) {
  # Versions of future without the backend interface get here from plan().
  require_future()
  abort("mpi_future() is not to be called.", details = "Use plan(mpi_future, workers = 4).")
}

require_future <- function() require_package("future", "1.49.0", "plan(mpi_future)")

new_future_backend <- function(workers = NULL, ...) {
  require_future()
  register_future_methods()
  if (is.function(workers)) workers <- workers()
  backend <- future::FutureBackend(...)
  backend$claim <- claim_slaves(workers, "workers")
  backend$wanted <- workers
  # The future that each slave is running, and those that wait for a slave.
  backend$waiting <- list()
  backend$running <- vector("list", backend$claim$count)
  backend$futureClasses <- c("RmpippFuture", "MultiprocessFuture", backend$futureClasses)
  class(backend) <- c("RmpippFutureBackend", "MultiprocessFutureBackend", class(backend))
  backend
}

attributes(mpi_future) <- list(
  class = c("mpi_future", "multiprocess", "future", "function"),
  init = TRUE, factory = new_future_backend, tweakable = "workers"
)

# NAMESPACE cannot do this: an older future lacks some of the generics, and would fail to load.
register_future_methods <- function() {
  register <- function(class, methods) {
    for (generic in names(methods)) {
      registerS3method(generic, class, methods[[generic]], asNamespace("future"))
    }
  }
  register("RmpippFuture", list(resolved = is_future_resolved, result = future_result))
  register("RmpippFutureBackend", list(
    launchFuture = launch_future, interruptFuture = interrupt_future, listFutures = list_futures,
    stopWorkers = stop_future_workers, nbrOfFreeWorkers = count_free_workers,
    nbrOfWorkers = function(evaluator) evaluator$claim$count
  ))
}

free_workers <- function(backend) {
  setdiff(which(vapply(backend$running, is.null, NA)), backend$given_up)
}

count_free_workers <- function(evaluator, background = FALSE, ...) {
  collect_futures(evaluator, patience = 0)
  length(free_workers(evaluator))
}

launch_future <- function(backend, future, ...) {
  # A plan that was left and then restored has been stopped in between.
  if (!claim_holds(backend$claim)) {
    collect_futures(backend, patience = 0)
    backend$claim <- claim_slaves(backend$wanted, "workers")
    backend$running <- vector("list", backend$claim$count)
    backend$given_up <- NULL
  }
  # As in future's own backends, so that availableCores() does not count the other slaves' cores.
  code <- future::getExpression(future, mc.cores = 1L)
  future$task <- list(code = take_apart(code), gc = isTRUE(future$gc))
  if (length(free_workers(backend)) == 0L && is_inside_resolved()) {
    backend$waiting <- c(backend$waiting, future)
  } else {
    while (length(free_workers(backend)) == 0L) collect_futures(backend)
    submit_future(backend, future)
  }
  future$master <- Sys.getpid()
  future$state <- "running"
  count_future(backend, "launched")
  invisible(future)
}

# resolved() launches a lazy future, and must not wait for a free slave as future() does.
is_inside_resolved <- function() {
  frames <- seq_len(sys.nframe())
  any(vapply(frames, function(frame) identical(sys.function(frame), future::resolved), NA))
}

active_futures <- function(backend) {
  c(Filter(Negate(is.null), backend$running), backend$waiting)
}

count_future <- function(backend, event) {
  backend$counters[[event]] <- backend$counters[[event]] + 1L
}

is_future_resolved <- function(x, ...) {
  if (x$state == "created") {
    return(NextMethod())
  }
  if (is.null(x$result)) collect_futures(owning_backend(x), patience = 0)
  !is.null(x$result)
}

future_result <- function(future, ...) {
  if (future$state == "created") future <- future::run(future)
  while (is.null(future$result)) collect_futures(owning_backend(future))
  if (inherits(future$result, "FutureError")) {
    stop(as_told(future$result))
  }
  future$result
}

# A copy of a future, as in another process, is not the one that gets the result.
owning_backend <- function(future) {
  backend <- future$backend
  is_own <- identical(future$master, Sys.getpid())
  if (!is_own || !any(vapply(active_futures(backend), identical, NA, future))) {
    stop(future::FutureError(
      "This future is not running, or is a copy. Only the original can wait for its value.",
      future = future
    ))
  }
  backend
}

interrupt_future <- function(backend, future, ...) {
  if (is.null(future$result)) {
    if (claim_holds(backend$claim)) {
      pool_cancel(owning_backend(future)$claim$comm, future$command_id)
    }
    error <- future::FutureInterruptError("The future was canceled.", future = future)
    class(error) <- c("FutureCanceledError", class(error))
    settle_future(backend, future, error, "interrupted")
  }
  invisible(future)
}

list_futures <- function(backend, ...) {
  futures <- active_futures(backend)
  table <- data.frame(
    counter = vapply(futures, function(future) as.integer(future$uuid[[2L]]), 0L),
    start = vapply(futures, function(future) future$start, 0),
    label = vapply(futures, function(future) c(future$label, NA_character_)[[1L]], ""),
    resolved = vapply(futures, future::resolved, NA)
  )
  table$future <- lapply(futures, list)
  table
}

stop_future_workers <- function(backend, ...) {
  collect_futures(backend, patience = 0)
  for (future in active_futures(backend)) interrupt_future(backend, future)
  release_claim(backend$claim)
  TRUE
}
