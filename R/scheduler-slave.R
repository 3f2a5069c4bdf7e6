# The slaves' side of the scheduler.

# The handler for a batch. Gives the `values` of its first elements: of all of them unless time ran
# out or an error stopped the job, and of none if this slave does not have the job.
run_batch <- function(batch) {
  job <- job_of(batch)
  if (is.null(job)) {
    return(list())
  }
  if (!cpp_begin_batch(job$is_map)) {
    return(list(is_host_full = TRUE))
  }
  if (!is.null(job$seed)) {
    restore_seed <- save_random_state()
    on.exit(restore_seed())
  }
  if (!is.null(job$locals)) {
    unbind_locals <- bind_locals(job$locals$names, job$locals$env)
    on.exit(unbind_locals(), add = TRUE)
  }
  started <- cpp_steady_seconds()
  result <- run_elements(job, batch$X, batch$index, started + batch$budget)
  cpp_mark_element(0, Inf)
  if (job$is_map) {
    result <- c(result, cpp_end_batch(batch$index[[1L]], length(result$values)))
    # R would keep the garbage until it next needs room, while its neighbours need it now.
    if (result$is_tight) collect_garbage()
    result <- with_session_news(fail_unshippable(result, batch$index))
  }
  result$seconds <- cpp_steady_seconds() - started
  result
}

job_of <- function(batch) {
  if (!identical(scheduler$current$id, batch$id)) {
    job <- if (is.null(batch$job)) globalenv()[[shipped_job]] else batch$job
    if (!identical(job$id, batch$id)) {
      return(NULL)
    }
    if (job$is_map) {
      if (is.null(job$FUN)) job <- cpp_fetch(job$id, "session", "job")
      # A slave that is interrupted here starts afresh with its next batch.
      mirrored$entered <- NULL
      bind_variables(job$variables, job$globals)
      if (!is.null(job$prepare)) do.call(job$prepare, list())
      if (!is.null(job$generator)) use_generator(job$generator)
      mirrored$entered <- job$id
    }
    job$frame <- dots_frame(job[["..."]], globalenv())
    job$frame$FUN <- job$FUN
    job$call <- element_call(job$columns)
    scheduler$current <- job
  }
  scheduler$current
}

element_call <- function(columns) {
  if (is.null(columns)) {
    return(quote(FUN(X[[i]], ...)))
  }
  own <- lapply(seq_along(columns) + 0, function(k) bquote(X[[i]][[.(k)]]))
  as.call(c(quote(FUN), stats::setNames(own, columns), quote(...)))
}

# The slave's own stream only gives the seed, so a set.seed() in a task leaves no mark on it.
use_generator <- function(kinds) {
  seed <- sample.int(.Machine$integer.max, 1L)
  undo_later("map", save_random_state())
  suppressWarnings(set.seed(seed, kinds[[1L]], kinds[[2L]], kinds[[3L]]))
}

forget_job <- function(nothing) {
  leave_map()
  rm(list = intersect(shipped_job, names(globalenv())), envir = globalenv())
}

# An environment below `parent` whose `...` holds `values`.
dots_frame <- function(values, parent) {
  for (i in seq_along(values)) {
    if (!is_empty_argument(values[i]) && is_code(values[[i]])) {
      values[[i]] <- call("quote", values[[i]])
    }
  }
  capture <- function(...) environment()
  environment(capture) <- parent
  do.call(capture, values, envir = baseenv())
}

# True for what a call would evaluate if it were put there as an argument.
is_code <- function(value) !is.atomic(value) && (is.language(value) || typeof(value) == "bytecode")

# Handlers cost more than a small element does, so they are set up once, and again after an error.
run_elements <- function(job, elements, index, deadline) {
  frame <- job$frame
  frame$X <- elements
  on.exit(frame$X <- NULL)
  values <- vector("list", length(index))
  failed <- integer()
  heard <- condition_collector(job$is_map, function() index[[frame$i]])
  done <- 0L
  repeat {
    traceback <- NULL
    outcome <- withRestarts(
      tryCatch(
        withCallingHandlers(
          cpp_run_elements(
            job$call, frame, values, index, done, job$seed, deadline, job$limit
          ),
          error = function(e) {
            heard$caught_error(e, reporter_of_error())
            traceback <<- capture_traceback(with_sites = job$stop_on_error)
          },
          immediateCondition = function(condition) {
            if (job$is_map) relay_at_once(with_index(condition, index[[frame$i]]))
          },
          warning = heard$warning,
          message = heard$message
        ),
        error = identity
      ),
      abort = abort_error
    )
    if (is.integer(outcome)) {
      done <- outcome
      break
    }
    done <- frame$i
    values[[done]] <- try_error_value(portable_condition(outcome), traceback)
    attr(values[[done]], "sites") <- attr(traceback, "sites")
    failed[[length(failed) + 1L]] <- index[[done]]
    if (job$stop_on_error) break
  }
  if (done < length(values)) values <- values[seq_len(done)]
  list(values = values, failed = failed, conditions = heard$conditions(), warned = heard$warned())
}
