#' Run foreach loops on the slaves
#'
#' After `registerDoRmpipp()`, `%dopar%` runs on the scheduler of [mpi_map()]: iterations travel in
#' batches, warnings and messages are relayed, and an iteration whose slave dies is run again, up to
#' twice.
#'
#' It uses the slaves on communicator 1. If there are none it starts them, and they stay until
#' [mpi.close.Rslaves()] or the end of R. The variables and attached packages that a loop uses are
#' found and shipped; `.export`, `.noexport` and `.packages` adjust that. For repeatable random
#' numbers use \pkg{doRNG}. Results are combined in order, when all have arrived.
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
  backend <- new.env(parent = emptyenv())
  backend$claim <- claim_slaves(n, "n")
  backend$wanted <- n
  foreach::setDoPar(run_foreach, backend, describe_foreach)
  invisible()
}

describe_foreach <- function(backend, item) {
  switch(item,
    workers = backend$claim$count,
    name = "doRmpipp",
    version = unname(getNamespaceVersion(topenv()))
  )
}

run_foreach <- function(obj, expr, envir, data) {
  if (!inherits(obj, "foreach")) refuse("obj", "a foreach object", obj)
  if (!claim_holds(data$claim)) data$claim <- claim_slaves(data$wanted, "n")
  iterator <- iterators::iter(obj)
  bindings <- as.list(iterator)
  slaves <- data$claim$count
  run <- run_job(
    foreach_job(obj, expr, envir), bindings, balanced_plan(length(bindings), slaves),
    data$claim$comm, "%dopar%", slaves,
    retries = 2L
  )
  values <- run$values
  values[run$failed] <- lapply(values[run$failed], attr, "condition")
  foreach::makeAccum(iterator)(values, seq_along(values))

  error <- foreach::getErrorValue(iterator)
  if (identical(obj$errorHandling, "stop") && !is.null(error)) {
    index <- foreach::getErrorIndex(iterator)
    stop(new_error(
      sprintf("task %d failed - \"%s\"", index, conditionMessage(error)),
      if (inherits(error, "rmpipp_slave_died")) "rmpipp_slave_died" else "rmpipp_slave_error",
      index = index, ranks = error$ranks, cause = error, call = expr
    ))
  }
  foreach::getResult(iterator)
}

# The loop's body runs below a copy of just those local variables that it uses.
foreach_job <- function(obj, expr, envir) {
  locals <- new.env(parent = topenv(envir))
  keep_local <- function(name, value, env) {
    if (identical(environment_of(name, envir), env)) {
      # Otherwise a local function would drag the whole of the caller's frame along.
      if (typeof(value) == "closure" && !isS4(value) && identical(environment(value), envir) &&
        !uses_dots(body(value))) {
        environment(value) <- locals
      }
      locals[[name]] <- value
    }
  }
  needs <- new_needs(ignore = setdiff(obj$noexport, obj$export))
  exports <- get_named(as.character(obj$export), envir, ".export")
  for (name in names(exports)) need_name(needs, name, envir, keep_local)
  for (name in setdiff(free_names(expr, envir), c(obj$argnames, needs$ignore))) {
    need_name(needs, name, envir, keep_local)
  }
  resolve_needs(needs, keep_local)

  has_dots <- uses_dots(expr) && exists("...", envir)
  dots <- if (has_dots) eval(as.call(list(dots_values, quote(...))), envir)
  new_job(
    run_iteration, list(expr, if (has_dots) dots_frame(dots, locals) else locals),
    needs$globals, union(rev(obj$packages), needs$packages),
    relay_messages = TRUE
  )
}

uses_dots <- function(code) any(grepl("^[.][.]([.]|[0-9]+$)", all.names(code)))

run_iteration <- function(bindings, expr, locals) eval(expr, bindings, locals)
