# One map from its checkpoint to its end, for mpi_map(), mpi_pmap() and BiocParallel.
#
# `settings` are those of map_settings(), and these where they are wanted:
#   combine        the outlet's fold (scheduler-outlet.R)
#   slaves         how many to use
#   more_packages  to attach besides the master's
#   first_stream   a function that makes the job's .Random.seed of `seed`
#   inputs         what else a checkpoint must have had, by the names that messages give it
#   only           the numbers of the elements to do
#   feed           a function of the run that gives its feed, which then reads the elements
#   prepare        the name of a function of this package that each slave calls first
#   keeps_failure  TRUE to end at a failure without raising it

# `code` is a list of the function and its other arguments. Gives the run.
map_run <- function(call, elements, code, settings, columns = NULL) {
  checkpoint <- new_checkpoint(settings$folder)
  as_long_job(checkpoint, {
    mirror <- new_mirror(
      only = settings$packages, extra = as.character(settings$more_packages), given = settings$given
    )
    if (!is.null(checkpoint)) {
      own <- if (is.null(columns)) list(X = elements) else list(grid = list(elements, columns))
      open_checkpoint(checkpoint, if_changed = settings$if_changed, mirror = mirror, list(
        inputs = c(own, list(FUN = code[[1L]], `...` = code[[2L]]), settings$inputs),
        count = if (is.null(settings$feed)) length(elements), names = names(elements),
        seed = settings$seed, is_drawn = settings$is_seed_drawn
      ))
      settings["seed"] <- list(checkpoint$seed)
    }
    outlet <- new_outlet(checkpoint, settings$on_result, settings$combine)
    finish_map(plan_map(call, elements, code, columns, settings, mirror, outlet), settings)
  })
}

# A map that its checkpoint has in full needs no slaves.
plan_map <- function(call, elements, code, columns, settings, mirror, outlet) {
  stored <- outlet$checkpoint$stored
  seed <- settings$seed
  first <- if (!is.null(settings$first_stream)) {
    settings$first_stream(seed)
  } else if (!is.null(seed)) {
    first_stream(seed, normal.kind = "Inversion", sample.kind = "Rejection")
  }
  ranges <- missing_ranges(with_unwanted(stored, settings$only, length(elements)), length(elements))
  if (ncol(ranges) == 0L && is.null(settings$feed)) {
    if (is.null(seed)) leave_random_streams(c(1L, map_comm), call)
    return(new_run(new_job(NULL, seed = first), elements, NULL, NULL, call, 0L, outlet = outlet))
  }
  comm <- slaves_for_map(settings$slaves)
  if (is.finite(settings$limit) && !cpp_comm_facts(comm)$supervised) {
    abort(
      "A timeout needs supervised slaves, since nothing else can stop an element.",
      details = "Start the slaves without options(rmpipp.supervise = FALSE)."
    )
  }
  if (is.null(seed) && length(stored$first) > 0L) leave_random_streams(comm, call)
  home <- environment(code[[1L]])
  if (is.null(home) || isNamespace(home)) home <- globalenv()
  variables <- plan_variables(mirror, code, elements, home, settings$noexport, settings$is_lazy)
  job <- new_job(
    code[[1L]], code[[2L]], route_variables(mirror, variables, code),
    seed = first, generator = if (is.null(seed)) RNGkind(), limit = settings$limit,
    stop_on_error = settings$on_error == "stop", columns = columns
  )
  job$prepare <- settings$prepare
  slaves <- min(settings$slaves, pool_size(comm))
  run <- new_run(job, elements, NULL, comm, call, slaves, settings$retries, mirror, outlet)
  if (is.null(settings$feed)) {
    run$replay_of <- replayer(elements, code, columns, job$seed, settings$given)
  } else {
    run$feed <- settings$feed(run)
  }
  run$plan <- balanced_plan(length(elements), slaves, ranges, run$feed)
  run
}

# The runs of elements that are not to be done: those in `stored`, and all but `only`.
with_unwanted <- function(stored, only, count) {
  if (is.null(only)) {
    return(stored)
  }
  unwanted <- seq_len(count)[-only]
  first <- c(stored$first, unwanted)
  list(first = sort(first), count = c(stored$count, rep(1L, length(unwanted)))[order(first)])
}

finish_map <- function(run, settings) {
  force(run)
  has_succeeded <- FALSE
  on.exit(close_account(run, settings$seed, has_succeeded))
  on_progress <- NULL
  if (settings$shows_progress) {
    total <- if (!is.null(run$feed)) NA else if (is.null(settings$only)) run$count()
    on_progress <- progress_reporter(run$call, c(total, length(settings$only))[[1L]], environment())
  }
  finish <- function() {
    if (!is.null(run$comm)) {
      return(finish_run(run, on_progress))
    }
    pass_on(run)
    check_time_limit(run)
  }
  withCallingHandlers(
    tryCatch(finish(), error = function(e) stop(with_replay(with_results(e, run), run))),
    interrupt = function(interrupt) signalCondition(with_results(interrupt, run))
  )
  if (is_stopping(run) && !isTRUE(settings$keeps_failure)) {
    raise_element_error(as_told(with_replay(with_results(element_error(run), run), run)), run)
  }
  has_succeeded <- !is_stopping(run)
  if (has_succeeded) note_count(run)
  run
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
