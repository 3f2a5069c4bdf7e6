#' Run Bioconductor's parallel steps on the slaves
#'
#' Give `RmpippParam()` as the `BPPARAM` of any Bioconductor function, or make it the default with
#' `BiocParallel::register()`. `bplapply()`, `bpmapply()`, `bpvec()` and `bpiterate()` then run as
#' [mpi_map()] does: tasks see your session, an element whose slave dies is run again, and
#' `rmpipp status` and [mpi_last_map()] show the work.
#'
#' With `RNGseed`, each element draws the numbers that it draws under `SerialParam(RNGseed = )`.
#' Failures are BiocParallel's own, so `bptry()`, `bpok()` and `BPREDO` work. A result of
#' `bplapply()` can be redone on another backend too, such as `SerialParam()` in a debugger.
#'
#' It uses the slaves on communicator 1, or else those of [mpi_map()], which `bpstop()` leaves
#' running for the next step. `bpiterate()` reduces in the order of its input. For that to hold
#' across a redo too, give it `reduce.in.order = TRUE`.
#'
#' A call of BiocParallel inside a task runs serially, with random numbers that follow from its
#' element's. If such a call names a `SerialParam()` of its own, give that an `RNGseed`: without
#' one it draws the same numbers on every slave.
#'
#' With the option `rmpipp.checkpoint`, each call saves its results and resumes as a map does.
#' `bpvec()` resumes, and draws the same numbers, only with the same number of pieces, so give it
#' `tasks`.
#'
#' BiocParallel's `log` and `force.GC` have no effect, and `resultdir` is an error.
#'
#' @param workers A whole number: how many slaves to use. `NULL` means all the running slaves, or if
#'   there are none, as many as [mpi.spawn.Rslaves()] would start.
#' @param tasks A whole number: into how many pieces `bpvec()` cuts its input; 0 is one for each
#'   slave. The other functions balance the load by themselves.
#' @param stop.on.error `TRUE` to stop at the first failure, or `FALSE` to do all elements.
#' @param progressbar `TRUE` to show progress.
#' @param RNGseed A whole number, or `NULL` for numbers that differ at each call.
#' @param timeout How long one element may take: a number of seconds, which is rounded up, or a
#'   [difftime].
#' @param retries A whole number: how often to run an element again after it has killed its slave or
#'   run out of time.
#' @return An object that inherits from `BiocParallelParam`.
#' @export
#' @examples
#' \donttest{
#' if (requireNamespace("BiocParallel", quietly = TRUE)) {
#'   param <- RmpippParam(2, RNGseed = 1)
#'   print(BiocParallel::bplapply(1:2, rnorm, BPPARAM = param))
#'   mpi.close.Rslaves()
#' }
#' }
RmpippParam <- function(workers = NULL, tasks = 0, stop.on.error = TRUE, progressbar = FALSE,
                        RNGseed = NULL, timeout = Inf, retries = 2) {
  require_package("BiocParallel", "1.32.0", "RmpippParam()", "BiocManager::install")
  fields <- list(
    workers = if (!is.null(workers)) check_whole(workers, min = 1), tasks = check_whole(tasks),
    stop.on.error = check_flag(stop.on.error), progressbar = check_flag(progressbar),
    RNGseed = if (!is.null(RNGseed)) check_seed(RNGseed), fallback = FALSE,
    timeout = suppressWarnings(as.integer(ceiling(check_seconds(timeout)))),
    retries = check_whole(retries), is_up = FALSE, used = 0
  )
  defaults <- BiocParallel::.BiocParallelParam_prototype
  do.call(bioc_class(), c(fields, defaults[!names(defaults) %in% names(fields)]))
}

# BiocParallel is only suggested, so the class and its methods are made when they are first needed.
bioc <- new.env()

bioc_class <- function() {
  if (!is.null(bioc$class)) {
    return(bioc$class)
  }
  home <- list2env(list(.packageName = "rmpipp"), parent = asNamespace("BiocParallel"))
  # `used` counts the substreams that calls have taken since bpstart().
  class <- methods::setRefClass(
    "RmpippParam",
    contains = "BiocParallelParam", where = home,
    fields = list(retries = "integer", is_up = "logical", used = "numeric")
  )
  define <- function(generic, method, signature = "RmpippParam") {
    methods::setMethod(getExportedValue("BiocParallel", generic), signature, method, where = home)
  }
  define("bplapply", bioc_lapply, c(BPPARAM = "RmpippParam"))
  define("bpiterate", bioc_iterate, c(BPPARAM = "RmpippParam"))
  define("bpworkers", count_bioc_workers)
  define("bpisup", function(x) x$is_up)
  define("bpbackend", function(x) NULL)
  define("bpstart", function(x, ...) {
    if (x$is_up) abort("This RmpippParam() has been started already.")
    if (!cpp_launch_facts()$slave) slaves_for_map(x$workers)
    x$is_up <- TRUE
    x$used <- 0
    invisible(x)
  })
  define("bpstop", function(x) {
    x$is_up <- FALSE
    invisible(x)
  })
  define("bpworkers<-", signature = c("RmpippParam", "numeric"), function(x, value) {
    x$workers <- check_whole(value, min = 1, name = "workers")
    x
  })
  define("bpRNGseed<-", signature = c("RmpippParam", "ANY"), set_bioc_seed)
  # BiocParallel's own methods for these would be as near.
  for (type in c("numeric", "NULL")) define("bpRNGseed<-", set_bioc_seed, c("RmpippParam", type))
  bioc$class <- class
}

set_bioc_seed <- function(x, value) {
  x$RNGseed <- if (!is.null(value)) check_seed(value, "RNGseed")
  x$used <- 0
  x
}

count_bioc_workers <- function(x) {
  if (cpp_launch_facts()$slave) {
    return(1L)
  }
  if (!is.null(pool_id(1L))) {
    return(min(x$workers, pool_size(1L)))
  }
  if (is.null(x$workers)) default_slave_count() else x$workers
}

# On a slave, BiocParallel's default would fork as many processes as the host has cores.
prepare_for_bioc <- function() {
  if (is.null(bioc$class)) BiocParallel::register(RmpippParam())
}

bioc_setting <- function(name, param, options) {
  if (name %in% names(options)) options[[name]] else param[[name]]
}

# What does the work of a call inside a task. `frame` is that of the call.
serial_twin <- function(param, options, frame = parent.frame()) {
  seed <- bioc_setting("RNGseed", param, options)
  BiocParallel::SerialParam(
    stop.on.error = bioc_setting("stop.on.error", param, options),
    RNGseed = if (is.null(seed)) inner_seed(frame) else seed
  )
}

# Without a seed, BiocParallel draws the same numbers in every process. This one comes from the
# element's stream, but leaves it where it is, as SerialParam() would. So the next call of the same
# element draws from a copy, which the calls within the call in `frame` must not replace.
inner_seed <- function(frame) {
  source <- list(scheduler$current$id, globalenv()$.Random.seed)
  restore <- save_random_state()
  on.exit(restore())
  if (identical(bioc$inner$source, source)) set_random_state(bioc$inner$state)
  seed <- sample.int(.Machine$integer.max, 1L)
  inner <- list(source = source, state = globalenv()$.Random.seed)
  do.call(on.exit, list(call("assign", "inner", inner, bioc), add = TRUE), envir = frame)
  seed
}

# For map_run(). `options` are BPOPTIONS, and `redo` is what a failed call has left.
bioc_settings <- function(param, options, redo) {
  value <- function(name) bioc_setting(name, param, options)
  if (!is.na(value("resultdir"))) {
    abort(
      "RmpippParam() does not write results to a `resultdir`.",
      details = "To save them as they come, set options(rmpipp.checkpoint = \"folder\")."
    )
  }
  seed <- value("RNGseed")
  skipped <- if (param$is_up && !"RNGseed" %in% names(options)) param$used else 0
  known <- redo$rng_seed
  if (is.null(known) && !is.null(seed)) known <- bioc_stream(seed, skipped)
  list(
    retries = param$retries, limit = min(value("timeout"), Inf, na.rm = TRUE),
    on_error = if (value("stop.on.error")) "stop" else "collect", keeps_failure = TRUE,
    shows_progress = value("progressbar"), slaves = value("workers"), is_lazy = TRUE,
    given = get_named(as.character(options$exports), globalenv(), "exports"),
    more_packages = options$packages, prepare = "prepare_for_bioc", folder = choose_checkpoint(),
    seed = if (is.null(seed)) with_fresh_seed(map_seed(NULL)) else as.integer(seed),
    is_seed_drawn = is.null(seed), inputs = list(`the random stream` = known),
    first_stream = function(seed) {
      structure(if (is.null(known)) bioc_stream(seed, 0) else known, substreams = TRUE)
    }
  )
}

# Where BiocParallel is after `skipped` elements. It seeds R's default generator, and lets R seed
# L'Ecuyer's from that.
bioc_stream <- function(seed, skipped) {
  restore <- save_random_state()
  on.exit(restore())
  set.seed(seed, "default", "default", "default")
  RNGkind("L'Ecuyer-CMRG")
  cpp_stream_of(structure(globalenv()$.Random.seed, substreams = TRUE), skipped + 1)
}

# As in BiocParallel, a call with a seed of its own puts the stream back to its start.
move_bioc_stream <- function(param, options, count) {
  param$used <- if ("RNGseed" %in% names(options)) 0 else param$used + count
}
