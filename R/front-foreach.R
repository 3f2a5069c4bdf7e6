#' Run foreach loops on the slaves
#'
#' After `registerDoRmpipp()`, `%dopar%` runs on the scheduler of [mpi_map()]: iterations travel in
#' batches, warnings and messages are relayed, and an iteration whose slave dies is run again, up to
#' twice.
#'
#' It uses the slaves on communicator 1, or starts them. Those that it started end at
#' [mpi.close.Rslaves()] or with R, and give way to a later [mpi.spawn.Rslaves()] or to a
#' `registerDoRmpipp()` with another number.
#'
#' The body sees the variables around the loop, and your session as [mpi_map()] describes it.
#' `.export` names variables to send ahead, `.noexport` those never to take from the master, and
#' `.packages` more packages to attach. For repeatable random numbers use \pkg{doRNG}.
#'
#' The iterator is read as the slaves need it, and results are combined as they arrive: in order, or
#' with `.inorder = FALSE` as they come. With the option `rmpipp.checkpoint`, a loop saves its
#' results and resumes as [mpi_map()] does, and `.combine` then gets the saved ones again. The
#' slaves go on with new random streams, so that they repeat no numbers. With \pkg{doRNG}, a loop
#' resumes only if its seed is set.
#'
#' @param n The number of slaves to use, a whole number. `NULL` means all the running slaves, or if
#'   there are none, as many as [mpi.spawn.Rslaves()] would start.
#' @return `NULL`, invisibly.
#' @export
#' @examples
#' \donttest{
#' if (requireNamespace("foreach", quietly = TRUE)) {
#'   library(foreach)
#'   registerDoRmpipp(2)
#'   print(foreach(i = 1:4, .combine = c) %dopar% sqrt(i))
#'   registerDoSEQ()
#'   mpi.close.Rslaves()
#' }
#' }
registerDoRmpipp <- function(n = NULL) {
  require_package("foreach", "1.5.0", "registerDoRmpipp()")
  if (!is.null(n)) n <- check_whole(n, min = 1)
  if (cpp_comm_size(1L) == 0L || (!is.null(n) && is_implicit(1L) && n != pool_size(1L))) {
    start_implicit(1L, n)
  }
  backend <- list(count = claim_slaves(n, "n")$count, n = n)
  foreach::setDoPar(run_foreach, backend, describe_foreach)
  invisible()
}

# The slaves may have been closed or replaced since the backend was registered.
count_foreach_slaves <- function(backend) {
  if (cpp_comm_size(1L) == 0L) backend$count else min(backend$n, pool_size(1L))
}

describe_foreach <- function(backend, item) {
  switch(item,
    workers = count_foreach_slaves(backend),
    name = "doRmpipp",
    version = unname(getNamespaceVersion(topenv()))
  )
}

run_foreach <- function(obj, expr, envir, data) {
  if (!inherits(obj, "foreach")) refuse("obj", "a foreach object", obj)
  if (cpp_comm_size(1L) == 0L) start_implicit(1L, data$count)
  iterator <- iterators::iter(obj)
  stops <- identical(obj$errorHandling, "stop")
  # The loop's error tells of one death, and which it is shows only at the end.
  untold <- list()
  on.exit(for (death in untold) warning(death))
  checkpoint <- new_checkpoint(choose_checkpoint())
  withCallingHandlers(
    as_long_job(checkpoint, {
      run_loop(obj, iterator, expr, envir, count_foreach_slaves(data), checkpoint)
    }),
    rmpipp_last_death = function(death) {
      if (!stops) {
        return()
      }
      untold <<- c(untold, list(death))
      invokeRestart("muffleWarning")
    }
  )
  error <- foreach::getErrorValue(iterator)
  if (stops && !is.null(error)) {
    index <- foreach::getErrorIndex(iterator)
    others <- Filter(function(death) !identical(death$cause$deaths, error$deaths), untold)
    untold <- list()
    for (death in others) warning(death)
    stop(new_error(
      sprintf("task %d failed - \"%s\"", index, conditionMessage(error)),
      if (inherits(error, "rmpipp_slave_died")) "rmpipp_slave_died" else "rmpipp_slave_error",
      index = index, ranks = error$ranks, cause = error, call = expr
    ))
  }
  foreach::getResult(iterator)
}

run_loop <- function(obj, iterator, expr, envir, slaves, checkpoint) {
  mirror <- new_mirror(extra = as.character(obj$packages), frames = frames_around(envir))
  next_values <- iterator_reader(iterator)
  bindings <- list(next_values(1L, peek = TRUE), lists_behind(iterator))
  job <- foreach_job(obj, expr, envir, bindings, mirror)
  if (!is.null(checkpoint)) {
    dots <- if (uses_dots(expr) && exists("...", envir)) available_dots(envir)
    inputs <- list(`the loop's body` = expr, `...` = dots)
    open_checkpoint(checkpoint, list(inputs = inputs, is_drawn = FALSE), mirror)
    if (length(checkpoint$stored$first) > 0L) leave_random_streams(1L, "%dopar%")
  }
  accumulate <- foreach::makeAccum(iterator)
  fold <- function(values, index, has_failed) {
    values[has_failed] <- lapply(values[has_failed], attr, "condition")
    accumulate(values, index)
  }
  in_order <- !isFALSE((if (inherits(obj, "filteredforeach")) obj$e1 else obj)$combineInfo$in.order)
  outlet <- new_outlet(checkpoint, fold = fold, in_order = in_order)
  run <- new_run(
    job, list(), NULL, 1L, "%dopar%", slaves, retries = 2L, mirror = mirror, outlet = outlet
  )
  run$feed <- iterator_feed(run, next_values)
  run$plan <- balanced_plan(0L, slaves, matrix(0, 2L, 0L), run$feed)
  has_succeeded <- FALSE
  on.exit(close_account(run, has_succeeded = has_succeeded))
  finish_run(run)
  has_succeeded <- TRUE
  note_count(run)
}

frames_around <- function(env) {
  frames <- list()
  while (!identical(env, topenv(env)) && !identical(env, emptyenv())) {
    frames <- c(frames, env)
    env <- parent.env(env)
  }
  frames
}

# The loop's body runs below a copy of the local variables that it names, and fetches the others.
foreach_job <- function(obj, expr, envir, bindings, mirror) {
  exports <- names(get_named(as.character(obj$export), envir, ".export"))
  ignored <- setdiff(obj$noexport, exports)
  arguments <- stats::setNames(vector("list", length(obj$argnames)), obj$argnames)
  code <- list(
    as.function(c(arguments[nzchar(obj$argnames)], list(expr)), envir),
    as.function(list(as.call(c(quote(`{`), lapply(exports, as.name)))), envir)
  )
  variables <- plan_variables(mirror, code, bindings, envir, ignored)
  locals <- copy_locals(variables$locals, mirror, envir)
  has_dots <- uses_dots(expr) && exists("...", envir)
  dots <- if (has_dots) eval(as.call(list(dots_values, quote(...))), envir)
  args <- list(expr, if (has_dots) dots_frame(dots, locals) else locals)
  job <- new_job(run_iteration, args, route_variables(mirror, variables, args))
  others <- setdiff(unlist(lapply(mirror$frames, names)), c(names(locals), ignored, "..."))
  if (length(others) > 0L) job$locals <- list(names = others, env = locals)
  job
}

copy_locals <- function(named, mirror, envir) {
  locals <- new.env(parent = topenv(envir))
  for (i in which(named$name != "...")) {
    name <- named$name[[i]]
    env <- named$env[[i]]
    if (!identical(env, frame_with(name, mirror$frames)) || !has_value(name, env)) next
    value <- mget(name, env)
    if (is_empty_argument(value)) next
    # Otherwise a local function would drag the whole of the caller's frame along.
    if (is_loop_function(value[[1L]], envir)) {
      environment(value[[1L]]) <- locals
    } else if (!is_worth_copying(value, named$use[[i]])) {
      next
    }
    note_read(mirror, "local", name, value[[1L]])
    list2env(value, locals)
  }
  locals
}

is_worth_copying <- function(value, use) {
  (use != "implied" || is_smaller(value, most_riding_bytes)) &&
    (!cpp_references(value)$has_pointer || can_travel(value))
}

is_loop_function <- function(value, env) {
  typeof(value) == "closure" && !isS4(value) && identical(environment(value), env) &&
    !identical(env, topenv(env)) && !uses_dots(body(value))
}

uses_dots <- function(code) any(grepl("^[.][.]([.]|[0-9]+$)", all.names(code)))

run_iteration <- function(bindings, expr, locals) eval(expr, bindings, locals)
