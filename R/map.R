#' lapply() on the cluster
#'
#' `mpi_map()` applies `FUN` to each element of `X` on the slaves. It finds and ships the global
#' variables and attached packages that `FUN` uses, balances the load, gives each element its own
#' random numbers, and runs an element again if its slave dies.
#'
#' It uses the slaves on communicator 1. If there are none it starts them, and they stay for later
#' calls until [mpi.close.Rslaves()] or the end of R. The map leaves the slaves' own global
#' variables and random streams as it found them.
#'
#' @section Random numbers:
#' Element `i` gets the `i`th `"L'Ecuyer-CMRG"` stream after `set.seed(.seed)`, as made by
#' [parallel::nextRNGStream()]. So the results do not depend on the number of slaves, on timing or
#' on deaths.
#'
#' @section Errors:
#' With `.on_error = "stop"`, the first failure stops the map. Elements that are still running get
#' half a second to finish. The error keeps its class, and has these fields:
#'
#' * `index`: the element that failed.
#' * `results`: the list of results, with `NULL` for each element that has none.
#' * `finished`: a logical vector that says which elements have a result.
#' * `ranks` and `traceback`: the slave, and the calls that it was in.
#'
#' An error in `FUN` also inherits from `rmpipp_slave_error`. An element that has used up its
#' retries gives `rmpipp_slave_died` or `rmpipp_timeout`. A hang, or a value that cannot travel,
#' such as a connection, stops the map whatever `.on_error` says.
#'
#' Warnings and messages are signalled on the master when their batch returns, up to 1000 for each
#' element. Each retry is a warning of class `rmpipp_retry`. A death also loses the finished
#' elements of its batch, which run again without using up retries, so side effects of `FUN` should
#' be safe to repeat.
#'
#' @inheritParams mpi.apply
#' @param .seed A whole number, or `NULL` to draw one from the master's stream, so that
#'   [set.seed()] makes the map repeatable.
#' @param .retries How often to run an element again after it has killed its slave or run out of
#'   time; a whole number. An error in `FUN` is never retried.
#' @param .timeout The seconds that one element may take. It needs supervised slaves, which are the
#'   default.
#' @param .on_error `"stop"`, or `"collect"` to put a `"try-error"` in the place of each failed
#'   element and go on, with one warning.
#' @param .progress `TRUE` to show a progress bar. In a log it is a line for each tenth of the work,
#'   and at least one line a minute while results arrive.
#' @param .globals `TRUE` to find the global variables by reading the code of `FUN` and of the
#'   functions in `X` and `...`. Reading cannot see `get("x")` or S3 methods: give their names as a
#'   character vector to ship them as well. A named list ships those values and no others. `FALSE`
#'   ships nothing, which suits large data that [mpi.bcast.Robj2slave()] has already sent.
#' @return The list that `lapply(X, FUN, ...)` gives.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' size <- 1000
#' draw <- function(rate) mean(rexp(size, rate))
#' mpi_map(c(slow = 1, fast = 10), draw, .seed = 1)
#'
#' error <- tryCatch(mpi_map(list(1, 4, "nine"), sqrt), error = identity)
#' error$index
#' error$results
#' mpi.close.Rslaves()
#' }
mpi_map <- function(X, FUN, ..., .seed = NULL, .retries = 2, .timeout = Inf,
                    .on_error = c("stop", "collect"), .progress = interactive(), .globals = TRUE) {
  fun <- match.fun(FUN)
  elements <- as_elements(X)
  args <- dots_values(...)
  retries <- check_whole(.retries)
  limit <- check_seconds(.timeout)
  stop_on_error <- check_on_error(.on_error) == "stop"
  show_progress <- check_flag(.progress)
  needs <- map_needs(.globals, fun, args, elements, parent.frame())
  seed <- if (is.null(.seed)) sample.int(.Machine$integer.max, 1L) else check_seed(.seed)
  if (length(elements) == 0L) {
    return(lapply(elements, identity))
  }

  comm <- ensure_slaves()$comm
  if (is.finite(limit) && !cpp_comm_facts(comm)$supervised) {
    abort(
      "`.timeout` needs supervised slaves, since nothing else can stop an element.",
      details = "Start the slaves without options(rmpipp.supervise = FALSE)."
    )
  }
  job <- new_job(
    fun, args, needs$globals, needs$packages,
    seed = first_stream(seed, normal.kind = "Inversion", sample.kind = "Rejection"),
    limit = limit, relay_messages = TRUE, stop_on_error = stop_on_error
  )
  plan <- balanced_plan(length(elements), pool_size(comm))
  run <- new_run(job, elements, plan, comm, "mpi_map", retries = retries)
  on_progress <- if (show_progress) progress_reporter(length(elements), environment())
  tryCatch(finish_run(run, on_progress), rmpipp_error = function(e) stop(with_results(e, run)))
  if (stop_on_error && length(run$failed) > 0L) stop(with_results(element_error(run), run))
  values_of_run(run)
}

check_on_error <- function(value) {
  choices <- c("stop", "collect")
  if (identical(value, choices)) value <- "stop"
  if (!is.character(value) || length(value) != 1L || !value %in% choices) {
    refuse(".on_error", "\"stop\" or \"collect\"", value)
  }
  value
}

map_needs <- function(globals, fun, args, elements, caller) {
  if (isFALSE(globals)) {
    return(list(globals = list(), packages = character()))
  }
  is_named_list <- is.list(globals) && sum(nzchar(unique(names(globals)))) == length(globals)
  if (!isTRUE(globals) && !is.character(globals) && !is_named_list) {
    refuse(".globals", "TRUE, FALSE, a character vector or a list with distinct names", globals)
  }
  needs <- new_needs(ignore = if (is_named_list) names(globals))
  given <- if (is.character(globals)) get_named(globals, caller, ".globals") else list()
  if (is_named_list) given <- as.list(globals)
  needs$globals <- given
  for (value in list(fun, given, args[!vapply(args, is.symbol, NA)])) need_value(needs, value, 4L)
  need_value(needs, elements, 2L)
  resolve_needs(needs)
  list(globals = if (is_named_list) given else needs$globals, packages = needs$packages)
}

get_named <- function(names, env, argument) {
  found <- !is.na(names) & nzchar(names)
  found[found] <- vapply(names[found], exists, NA, envir = env)
  if (!all(found)) {
    abort(sprintf("`%s` names `%s`, which does not exist.", argument, names[!found][[1L]]))
  }
  mget(unique(names), env, inherits = TRUE)
}

# The error of the first element that failed.
element_error <- function(run) {
  index <- min(run$failed)
  failure <- run$values[[index]]
  error <- attr(failure, "condition")
  if (!is.list(error)) error <- simpleError(conditionMessage(error))
  rank <- run$ranks[[index]]
  error$message <- join_lines(
    paste(error$message, collapse = "\n"),
    sprintf("in element %d of %s(), on slave %d", index, run$call, rank)
  )
  if (!inherits(error, c("rmpipp_slave_died", "rmpipp_hang"))) {
    general <- c("rmpipp_slave_error", "rmpipp_error", "error", "condition")
    class(error) <- c(setdiff(class(error), general), general)
    error$ranks <- rank
  }
  error$index <- index
  error$traceback <- attr(failure, "traceback")
  error
}

with_results <- function(error, run) {
  results <- run$values
  results[run$failed] <- list(NULL)
  error$results <- results
  error$finished <- replace(run$ranks > 0L, run$failed, FALSE)
  if (is.null(error$index)) {
    # These are what the slaves at fault were last given.
    error$index <- sort(as.integer(unlist(run$batches[error$ranks])))
  }
  error
}
