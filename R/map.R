#' lapply() on the cluster
#'
#' `mpi_map()` applies `FUN` to each element of `X` on the slaves, which see your session as
#' `lapply()` would. It balances the load, gives each element its own random numbers, and runs an
#' element again if its slave dies.
#'
#' @section Slaves:
#' It uses the slaves on communicator 1, and leaves their global variables and random streams as it
#' found them. If there are none it starts its own, as many as [mpi.spawn.Rslaves()] would.
#'
#' Those are kept for the next map, out of the script's way: `mpi.comm.size(1)` stays 0, and they
#' end when anything else starts slaves, at [mpi.close.Rslaves()], or with R. [mpi_status()] and
#' [tailslave.log()] show them. To choose their number, or to command them, spawn them yourself.
#'
#' @section What a task sees:
#' Code that works with [parallel::mclapply()] works here. These follow the master:
#'
#' * Global variables and attached lists, however the code reaches them. A variable crosses to a
#'   host when a task there needs it, and not again while it is unchanged.
#' * Loaded and attached packages, in order. They stay on the slaves. One that a slave cannot load
#'   is a warning, and one from `pkgload::load_all()` is loaded from its source or is an error.
#' * Your S4 and reference classes, S4 methods, and methods from [.S3method()].
#' * The working directory, library paths, locale, environment variables that you have set, and
#'   options that hold plain data, apart from those about the host or console, such as `mc.cores`.
#'
#' What a slave has been given or has set itself, as in [mpi_setup()], stays its own, with two
#' exceptions. Options that change results, such as `digits` and `contrasts`, are the master's. So
#' is a variable that the code names, unless the master's cannot travel, or both hold a connection
#' or pointer.
#'
#' The variables that the code names are sent ahead, and a process that a task forks can read no
#' others: name those in `.globals`. Do that too for a variable that is reached only by a computed
#' name and holds an environment of another variable, if the two must go on sharing it.
#'
#' @section Random numbers:
#' Element `i` gets the `i`th `"L'Ecuyer-CMRG"` stream after `set.seed(.seed)`, as made by
#' [parallel::nextRNGStream()]. So the results do not depend on the number of slaves, on timing or
#' on deaths. A `set.seed()` inside `FUN` keeps that generator, unless it names a `kind`.
#'
#' With `.seed = FALSE` there are no streams, and tasks use the master's kind of generator. A
#' `set.seed(i)` inside `FUN` then gives the numbers that it gives in `lapply()`.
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
#'   [set.seed()] makes the map repeatable. `FALSE` turns the streams off.
#' @param .retries How often to run an element again after it has killed its slave or run out of
#'   time; a whole number. An error in `FUN` is never retried.
#' @param .timeout How long one element may take: a number of seconds, or a [difftime]. It needs
#'   supervised slaves, which are the default.
#' @param .on_error `"stop"`, or `"collect"` to put a `"try-error"` in the place of each failed
#'   element and go on, with one warning for them all and one for each death.
#' @param .progress `TRUE` to show a progress bar. In a log it is a line for each tenth of the work,
#'   and at least one line a minute while results arrive.
#' @param .globals `TRUE` for all global variables. A character vector names some to send ahead,
#'   which may be the caller's own. A named list gives the slaves those variables and no others,
#'   and `FALSE` none.
#' @param .packages A character vector: the only packages to load and attach, besides R's default
#'   ones. `NULL` means all of the master's.
#' @param .noexport A character vector: variables never to take from the master.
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
                    .on_error = c("stop", "collect"), .progress = interactive(), .globals = TRUE,
                    .packages = NULL, .noexport = NULL) {
  fun <- match.fun(FUN)
  elements <- as_elements(X)
  args <- dots_values(...)
  retries <- check_whole(.retries)
  limit <- check_seconds(.timeout)
  stop_on_error <- check_on_error(.on_error) == "stop"
  show_progress <- check_flag(.progress)
  given <- given_globals(.globals, parent.frame())
  packages <- check_names(.packages)
  noexport <- check_names(.noexport)
  seed <- map_seed(.seed)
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
  mirror <- new_mirror(only = packages, given = given)
  home <- environment(fun)
  if (is.null(home) || isNamespace(home)) home <- globalenv()
  is_lazy <- isTRUE(.globals) || is.character(.globals)
  variables <- plan_variables(mirror, list(fun, args), elements, home, noexport, is_lazy)
  job <- new_job(
    fun, args, route_variables(mirror, variables, list(fun, args)),
    seed = if (!is.null(seed)) first_stream(seed, normal.kind = "Inversion", sample.kind = "Rejection"),
    generator = if (is.null(seed)) RNGkind(), limit = limit, stop_on_error = stop_on_error
  )
  plan <- balanced_plan(length(elements), pool_size(comm))
  run <- new_run(job, elements, plan, comm, "mpi_map", retries = retries, mirror = mirror)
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

# NULL for no streams.
map_seed <- function(seed) {
  if (is.null(seed)) {
    return(sample.int(.Machine$integer.max, 1L))
  }
  if (!isFALSE(seed)) check_seed(seed, ".seed", "NULL, FALSE")
}

check_names <- function(value, name = deparse(substitute(value))) {
  if (!is.null(value) && (!is.character(value) || anyNA(value) || !all(nzchar(value)))) {
    refuse(name, "NULL or a character vector of names", value)
  }
  unname(value)
}

# The values that `.globals` gives or names.
given_globals <- function(globals, caller) {
  if (isTRUE(globals) || isFALSE(globals)) {
    return(list())
  }
  if (is.character(globals)) {
    return(get_named(globals, caller, ".globals"))
  }
  if (!is.list(globals) || sum(nzchar(unique(names(globals)))) != length(globals)) {
    refuse(".globals", "TRUE, FALSE, a character vector or a list with distinct names", globals)
  }
  as.list(globals)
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
