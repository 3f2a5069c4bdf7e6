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
#' @section Long maps:
#' With `.checkpoint`, each result is saved as it arrives, and the same call does only the missing
#' elements when it is run again. It gives the same list as an undisturbed run, on any number of
#' slaves, and a seed that was drawn is remembered. Failed elements run again, and the warnings and
#' messages of finished ones do not come again.
#'
#' `X`, `FUN`, `...`, the seed and the variables that the map has read must be as they were, or
#' there is an `rmpipp_checkpoint_error` with the names of those that are not in `$changed`. Files,
#' packages, options, S4 methods and what lies behind an external pointer are not compared.
#'
#' `.on_result` and `.reduce` run on the master. After a resume both run again for every saved
#' result, which is read from the checkpoint when its turn comes. So their side effects should be
#' safe to repeat, and they may change without harm. With `.reduce`, the slaves pause once
#' `rmpipp.buffer` bytes of results wait for a slow element, and as much again may be on its way.
#' That goes by the size of each slave's last results, so a sudden jump in size can overshoot it.
#'
#' SIGUSR1 or SIGUSR2, by which a scheduler can warn of the time limit, ends the map with an
#' `rmpipp_time_limit` error. `vignette("long-jobs", package = "rmpipp")` has a whole study.
#'
#' @section Errors:
#' With `.on_error = "stop"`, the first failure stops the map. Elements that are still running get
#' half a second to finish. The error keeps its class, and has these fields:
#'
#' * `index`: the element that failed.
#' * `results`: the list of results, with `NULL` for each element that has none or has been reduced.
#' * `finished`: a logical vector that says which elements have a result.
#' * `ranks` and `traceback`: the slave, and the calls that it was in.
#'
#' An error in `FUN` also inherits from `rmpipp_slave_error`. An element that has used up its
#' retries gives `rmpipp_slave_died` or `rmpipp_timeout`, and one whose result cannot travel, such
#' as a connection, `rmpipp_unshippable`. A hang, or input that cannot travel, stops the map
#' whatever `.on_error` says. Those errors, a time limit and an interrupt carry `results` and
#' `finished` too.
#'
#' [mpi_replay()] runs the failed element again in this R. If nothing catches the error, it also
#' shows the slave's traceback, and in a script it leaves a replay file.
#'
#' A death that is no part of the error is raised by the next call that needs that slave.
#'
#' A `sink(type = "message")` on a slave, as in `capture.output()`, takes what it would take here.
#' The master's handlers still see those conditions, but they are not printed again.
#'
#' Warnings and messages are signalled on the master when their batch returns, up to 1000 for each
#' element, with its number in `$index`; the updates of \pkg{progressr} come at once. What tasks
#' print is shown in an interactive R, and else goes to `printed.log` among the job's logs, up to
#' 1 MiB for each batch.
#'
#' Each retry is a warning of class `rmpipp_retry`. A death also loses the finished elements of its
#' batch, which run again without using up retries, so side effects of `FUN` should be safe to
#' repeat. So does an element that is stopped to keep a host's slaves within `rmpipp.memory`: see
#' `vignette("looking-in", package = "rmpipp")`.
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
#' @param .checkpoint A string: the folder in which to save the results, which is made if need be.
#'   `NULL` leaves that to the option `rmpipp.checkpoint`, and `FALSE` saves nothing.
#' @param .if_changed A string: what to do if the checkpoint is from other inputs. `"stop"` is an
#'   error, `"keep"` uses its results all the same, by position, and `"restart"` drops them.
#' @param .reduce `NULL`, or a function of two arguments that folds the results in the order of `X`,
#'   as they arrive. They are not kept.
#' @param .init Any value: where the fold begins. Without it, that is the first result.
#' @param .on_result `NULL`, or a `function(value, index)` for each result as it arrives, in any
#'   order. Its value takes the result's place. A failed element does not reach it.
#' @return The list that `lapply(X, FUN, ...)` gives, or `Reduce(.reduce, that, .init)`.
#' @seealso [mpi_pmap()] for a grid of arguments, [mpi_last_map()] and [mpi_read_checkpoint()].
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
#'
#' mpi_map(1:100, function(i) i^2, .reduce = `+`, .checkpoint = tempfile())
#' mpi.close.Rslaves()
#' }
mpi_map <- function(X, FUN, ..., .seed = NULL, .retries = 2, .timeout = Inf,
                    .on_error = c("stop", "collect"), .progress = interactive(), .globals = TRUE,
                    .packages = NULL, .noexport = NULL, .checkpoint = NULL,
                    .if_changed = c("stop", "keep", "restart"), .reduce = NULL, .init,
                    .on_result = NULL) {
  fun <- match.fun(FUN)
  elements <- as_elements(X)
  args <- dots_values(...)
  run_map("mpi_map", elements, fun, args, map_settings(environment(), parent.frame()))
}

# Checks the arguments with a dot in `frame`, which is that of mpi_map() or mpi_pmap().
map_settings <- function(frame, caller) {
  has_init <- !eval(quote(missing(.init)), frame)
  if (has_init && is.null(frame$.reduce)) abort("`.init` needs `.reduce`.")
  list(
    retries = check_whole(frame$.retries, name = ".retries"),
    limit = check_seconds(frame$.timeout, name = ".timeout"),
    on_error = check_choice(frame$.on_error, c("stop", "collect"), ".on_error"),
    shows_progress = check_flag(frame$.progress, ".progress"),
    given = given_globals(frame$.globals, caller),
    is_lazy = isTRUE(frame$.globals) || is.character(frame$.globals),
    packages = check_names(frame$.packages, ".packages"),
    noexport = check_names(frame$.noexport, ".noexport"),
    if_changed = check_choice(frame$.if_changed, c("stop", "keep", "restart"), ".if_changed"),
    reduce = check_binary(frame$.reduce, ".reduce", caller),
    init = if (has_init) list(frame$.init),
    on_result = check_binary(frame$.on_result, ".on_result", caller),
    seed = map_seed(frame$.seed), is_seed_drawn = is.null(frame$.seed),
    folder = choose_checkpoint(frame$.checkpoint)
  )
}

run_map <- function(call, elements, fun, args, settings, columns = NULL) {
  force(settings)
  # In a list, which is empty before the first result.
  total <- settings$init
  fold <- function(values, index, has_failed) {
    for (value in values) {
      if (!is.null(total)) value <- forceAndCall(2L, settings$reduce, total[[1L]], value)
      total <<- list(value)
    }
  }
  if (length(elements) == 0L) {
    return(if (is.null(settings$reduce)) lapply(elements, identity) else total[[1L]])
  }
  if (!is.null(settings$reduce)) settings$combine <- fold
  values <- values_of_run(map_run(call, elements, list(fun, args), settings, columns))
  if (is.null(settings$reduce)) values else total[[1L]]
}

check_choice <- function(value, choices, name) {
  if (identical(value, choices)) value <- choices[[1L]]
  if (!is.character(value) || length(value) != 1L || !value %in% choices) {
    words <- quoted(choices)
    refuse(name, paste(toString(words[-length(words)]), "or", words[[length(words)]]), value)
  }
  value
}

check_binary <- function(fun, name, caller) {
  is_name <- is.character(fun) && length(fun) == 1L && nzchar(fun)
  found <- if (is_name) get0(fun, caller, "function") else fun
  if (is.null(fun)) {
    return(NULL)
  }
  if (!is.function(found)) refuse(name, "NULL or a function", fun)
  arguments <- names(formals(found))
  if (!is.primitive(found) && length(arguments) < 2L && !"..." %in% arguments) {
    abort(sprintf("`%s` must take two arguments, and this one takes %d.", name, length(arguments)))
  }
  found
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
