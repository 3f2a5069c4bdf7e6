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
#' The variables, S3 methods and attached packages that a loop uses are found and shipped, and a few
#' options travel, all as for [mpi_map()]; `.export`, `.noexport` and `.packages` adjust that. For
#' repeatable random numbers use \pkg{doRNG}. Results are combined in order, when all have arrived.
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
  bindings <- as.list(iterator)
  slaves <- count_foreach_slaves(data)
  stops <- identical(obj$errorHandling, "stop")
  # The loop's error tells of one death, and which it is shows only at the end.
  untold <- list()
  on.exit(for (death in untold) warning(death))
  run <- withCallingHandlers(
    run_job(
      foreach_job(obj, expr, envir, bindings), bindings, balanced_plan(length(bindings), slaves),
      1L, "%dopar%", slaves,
      retries = 2L
    ),
    rmpipp_last_death = function(death) {
      if (!stops) {
        return()
      }
      untold <<- c(untold, list(death))
      invokeRestart("muffleWarning")
    }
  )
  values <- run$values
  values[run$failed] <- lapply(values[run$failed], attr, "condition")
  foreach::makeAccum(iterator)(values, seq_along(values))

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

# The loop's body runs below a copy of just those local variables that it uses.
foreach_job <- function(obj, expr, envir, bindings) {
  locals <- new.env(parent = topenv(envir))
  needs <- new_needs(envir, ignore = setdiff(obj$noexport, obj$export))
  keep_local <- function(name, value, env) {
    if (!identical(environment_of(name, envir), env)) {
      return(TRUE)
    }
    # Otherwise a local function would drag the whole of the caller's frame along.
    if (is_made_in(value, envir) && !uses_dots(body(value))) {
      environment(value) <- locals
    } else if (!admit_guess(needs, name, value, "withheld_locals")) {
      return(FALSE)
    }
    locals[[name]] <- value
    TRUE
  }
  exports <- get_named(as.character(obj$export), envir, ".export")
  for (name in names(exports)) need_name(needs, name, envir, keep_local)
  need_mentions(needs, expr, envir, keep_local, bound = obj$argnames)
  need_value(needs, bindings)
  resolve_needs(needs, keep_local)
  for (name in setdiff(needs$withheld_locals, names(locals))) bind_withheld(name, locals)
  if (length(obj$packages) > 0L) needs$packages <- c(as_attached(rev(obj$packages)), needs$packages)

  has_dots <- uses_dots(expr) && exists("...", envir)
  dots <- if (has_dots) eval(as.call(list(dots_values, quote(...))), envir)
  new_job(
    run_iteration, list(expr, if (has_dots) dots_frame(dots, locals) else locals), needs,
    is_map = TRUE
  )
}

# A package that the master has not attached stays a bare name, which lets it mask the others.
as_attached <- function(packages) {
  attached <- attached_packages()
  at <- match(packages, basename(attached))
  ifelse(is.na(at), packages, attached[at])
}

is_made_in <- function(value, env) {
  typeof(value) == "closure" && !isS4(value) && identical(environment(value), env)
}

uses_dots <- function(code) any(grepl("^[.][.]([.]|[0-9]+$)", all.names(code)))

run_iteration <- function(bindings, expr, locals) eval(expr, bindings, locals)
