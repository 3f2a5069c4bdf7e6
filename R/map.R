#' lapply() on the cluster
#'
#' `mpi_map()` applies `FUN` to each element of `X` on the slaves. It finds and ships the global
#' variables and attached packages that `FUN` uses, balances the load, gives each element its own
#' random numbers, and runs an element again if its slave dies.
#'
#' @section Slaves:
#' It uses the slaves on communicator 1, and leaves their global variables and random streams as it
#' found them. If there are none it starts its own, as many as [mpi.spawn.Rslaves()] would.
#'
#' Those are kept for the next map, out of the script's way: `mpi.comm.size(1)` stays 0, and they
#' end when anything else starts slaves, at [mpi.close.Rslaves()], or with R. A change of the
#' working directory or the library paths replaces them. [mpi_status()] and [tailslave.log()] show
#' them. To choose their number, or to command them, spawn the slaves yourself.
#'
#' @section Global variables:
#' `mpi_map()` reads the code of `FUN`, of the functions and formulas in `X` and `...`, and of those
#' that these use, also inside lists, environments and R6 objects. It ships an S3 method if it meets
#' the method's generic or class.
#'
#' Some variables are only perhaps needed: one that the code assigns on some paths before it reads
#' it, or one that is named in a string, in quoted code or in the call of a fitted model. A slave
#' that has a variable of that name keeps its own, except for quoted code in a map that calls
#' `eval()`. Other slaves get the master's if it can travel, is smaller than 32 MiB and is not lazy
#' (an active binding, or a promise that has yet to run). Otherwise reading it is an error.
#'
#' The packages that the code uses are attached on the slaves, and stay so. During the map, a name
#' from a package that you attached means what it does on the master, whatever the order of a
#' slave's packages.
#'
#' Names that are computed or inside text, as in `get(name)`, `parse(text = )` and `glue()`, are
#' missed, and so is code in an attribute or an S4 slot. Give such variables in `.globals`.
#'
#' @section Options and other state:
#' While an element runs, these options have the master's values: `contrasts`, `na.action`,
#' `digits`, `digits.secs`, `OutDec`, `scipen`, `width`, `useFancyQuotes`, `matprod`, `ts.eps` and
#' `ts.S.compat`. Other options do not travel. Nor do the locale, environment variables, methods
#' registered with [.S3method()], or S4 and reference classes. Set those up with [mpi_setup()].
#'
#' @section Random numbers:
#' Element `i` gets the `i`th `"L'Ecuyer-CMRG"` stream after `set.seed(.seed)`, as made by
#' [parallel::nextRNGStream()]. So the results do not depend on the number of slaves, on timing or
#' on deaths. A `set.seed()` inside `FUN` keeps that generator, unless it names a `kind`.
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
#' retries gives `rmpipp_slave_died` or `rmpipp_timeout`, and one whose result cannot travel, such
#' as a connection, `rmpipp_unshippable`. A hang, or input that cannot travel, stops the map
#' whatever `.on_error` says. Those errors and an interrupt carry `results` and `finished` too.
#'
#' A death that is no part of the error is raised by the next call that needs that slave.
#'
#' A `sink(type = "message")` on a slave, as in `capture.output()`, takes what it would take here.
#' The master's handlers still see those conditions, but they are not printed again.
#'
#' Warnings and messages are signalled on the master when their batch returns, up to 1000 for each
#' element; the updates of \pkg{progressr} come at once. Each retry is a warning of class
#' `rmpipp_retry`. A death also loses the finished elements of its batch, which run again without
#' using up retries, so side effects of `FUN` should be safe to repeat.
#'
#' @inheritParams mpi.apply
#' @param .seed A whole number, or `NULL` to draw one from the master's stream, so that
#'   [set.seed()] makes the map repeatable.
#' @param .retries How often to run an element again after it has killed its slave or run out of
#'   time; a whole number. An error in `FUN` is never retried.
#' @param .timeout How long one element may take: a number of seconds, or a [difftime]. It needs
#'   supervised slaves, which are the default.
#' @param .on_error `"stop"`, or `"collect"` to put a `"try-error"` in the place of each failed
#'   element and go on, with one warning for them all and one for each death.
#' @param .progress `TRUE` to show a progress bar. In a log it is a line for each tenth of the work,
#'   and at least one line a minute while results arrive.
#' @param .globals `TRUE` to find the global variables. A character vector names more of them to
#'   ship. A named list ships those values and no others. `FALSE` ships nothing, which suits large
#'   data that [mpi.bcast.Robj2slave()] has already sent.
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

  comm <- slaves_for_map()
  if (is.finite(limit) && !cpp_comm_facts(comm)$supervised) {
    abort(
      "`.timeout` needs supervised slaves, since nothing else can stop an element.",
      details = "Start the slaves without options(rmpipp.supervise = FALSE)."
    )
  }
  job <- new_job(
    fun, args, needs,
    seed = first_stream(seed, normal.kind = "Inversion", sample.kind = "Rejection"),
    limit = limit, is_map = TRUE, stop_on_error = stop_on_error
  )
  plan <- balanced_plan(length(elements), pool_size(comm))
  run <- new_run(job, elements, plan, comm, "mpi_map", retries = retries)
  on_progress <- if (show_progress) progress_reporter(length(elements), environment())
  withCallingHandlers(
    tryCatch(finish_run(run, on_progress), error = function(e) stop(with_results(e, run))),
    interrupt = function(interrupt) signalCondition(with_results(interrupt, run))
  )
  if (is_stopping(run)) stop(as_told(with_results(element_error(run), run)))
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
  home <- environment(fun)
  if (is.null(home) || isNamespace(home)) home <- globalenv()
  needs <- new_needs(home, ignore = if (is_named_list) names(globals))
  given <- if (is.character(globals)) get_named(globals, caller, ".globals") else list()
  if (is_named_list) given <- as.list(globals)
  needs$globals <- given
  if (identical(fun, eval)) needs$words <- "eval"
  need_value(needs, list(fun, given, args, elements))
  resolve_needs(needs)
  if (is_named_list) c(list(globals = given), mget(c("packages", "exports"), needs)) else needs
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
  if (inherits(error, "rmpipp_slave_died")) {
    error <- with_other_deaths(error, run$comm, double(), run$late_losses)
  } else if (!inherits(error, "rmpipp_hang")) {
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
    error$index <- sort(as.integer(unlist(run$roster$batches[error$ranks])))
  }
  error
}
