# Running a failed element again in one R, and the file that takes it to another machine.

replay_format <- "rmpipp replay"
replay_version <- 1L
most_replay_bytes <- 2^26

#' Run a map's failed element in this R
#'
#' `mpi_replay()` calls `FUN` on the element that failed, with the random numbers that it had on its
#' slave. So [debug()], [browser()], [traceback()] and `options(error = recover)` work. It needs no
#' MPI.
#'
#' An element that has killed its slave may kill this R too, so step through it with `debug = TRUE`.
#'
#' @section Replay files:
#' In a script, an error of a map that nothing catches leaves a replay file among the job's logs.
#' It has the element, `FUN`, `...`, the seed, the names of the attached packages, and the global
#' variables that the map has read. During the replay those stand in for this R's own.
#'
#' The file holds at most 64 MiB. Beyond that the largest variables are left out, and this R must
#' have them. It lacks options, S4 definitions, what [mpi_setup()] has made, and what lies behind
#' external pointers. It holds code, so replay only files that you trust. [readRDS()] reads it too.
#'
#' @param x An error of [mpi_map()] or [mpi_pmap()], a `"try-error"` among the results of the last
#'   map, [mpi_last_map()] for its first failure, or a string: the path of a replay file.
#' @param debug `TRUE` to enter the browser at the start of `FUN`.
#' @return The value of `FUN`, if it has one this time.
#' @seealso `vignette("looking-in", package = "rmpipp")`
#' @export
#' @examples
#' sample <- system.file("extdata", "replay-v1.rds", package = "rmpipp")
#' try(mpi_replay(sample))
mpi_replay <- function(x, debug = FALSE) {
  replay <- find_replay(x)
  debug <- check_flag(debug)
  for (package in rev(replay$packages)) attach_for_replay(package)
  absent <- Filter(function(name) !exists(name, globalenv()), replay$left_out)
  if (length(absent) > 0L) {
    warn(sprintf("The replay file had no room for %s. Make that here.", toString(quoted(absent))))
  }
  restore_seed <- save_random_state()
  on.exit({
    undo("replay")
    restore_seed()
  })
  set_aside(intersect(names(replay$globals), names(globalenv())), "replay")
  lend_globals(as.list(replay$globals), "replay")
  if (!is.null(replay$seed)) set_random_state(cpp_stream_of(replay$seed, replay$index))

  frame <- dots_frame(replay$args, globalenv())
  list2env(list(FUN = replay$FUN, X = replay$X, i = 1L), frame)
  if (debug && !is.primitive(replay$FUN)) debugonce(frame$FUN)
  eval(element_call(replay$columns), frame)
}

find_replay <- function(x) {
  if (inherits(x, "rmpipp_last_map")) {
    if (length(accounts$last$replays) == 0L) abort("The last map has no failed element to replay.")
    return(accounts$last$replays[[which.min(accounts$last$failed)]])
  }
  if (is_failure(x)) {
    last <- accounts$last
    known <- Position(function(failure) identical(failure, x), last$failures)
    if (is.na(known) || is.null(last$replays)) {
      abort("This failure is not from the last map, so its element is no longer at hand.")
    }
    return(last$replays[[known]])
  }
  if (is.character(x)) {
    return(read_replay(check_string(x)))
  }
  replay <- if (inherits(x, "condition")) attr(x, "rmpipp_replay")
  if (is.null(replay)) refuse("x", "the error of a map's element, or the path of a replay file", x)
  replay$replay
}

# `code` is a list of the function and its other arguments.
replayer <- function(elements, code, columns, seed, given) {
  force(elements)
  shared <- list(
    FUN = code[[1L]], args = code[[2L]], columns = columns, seed = seed, globals = given
  )
  function(index) c(list(index = index, X = unname(elements[index])), shared)
}

# In an environment, so that printing the error does not print the data.
with_replay <- function(error, run) {
  if (length(error$index) > 0L && !is.null(run$replay_of)) {
    holder <- list2env(list(replay = run$replay_of(error$index[[1L]])), parent = emptyenv())
    attr(error, "rmpipp_replay") <- holder
  }
  error
}

attach_for_replay <- function(package) {
  if (!suppressWarnings(require(package, character.only = TRUE, quietly = TRUE))) {
    warn(sprintf("The job had the package %s attached, which this R lacks.", package))
  }
}

read_replay <- function(path) {
  if (!file.exists(path)) abort(sprintf("There is no replay file %s.", quoted(path)))
  # readRDS() meets the checksum only at the end, and a damaged file can crash it before.
  replay <- if (cpp_is_whole_gzip(enc2native(path.expand(path)))) quietly(readRDS(path))
  is_ours <- has_format(replay, replay_format)
  if (is_ours && replay$version > replay_version) {
    abort(sprintf("%s is from a newer rmpipp. Install that to replay it.", quoted(path)))
  }
  is_whole <- is_ours && has_fields(
    replay,
    FUN = is.function, X = function(x) is.vector(x) && length(x) == 1L, args = is.list,
    index = function(x) is_count(x) && x > 0, columns = or_null(is.character),
    seed = or_null(function(x) is.integer(x) && length(x) == 7L), globals = or_null(is.list),
    packages = or_null(is.character), left_out = or_null(is.character)
  )
  if (!is_whole) abort(sprintf("%s is not a replay file of rmpipp, or is damaged.", quoted(path)))
  replay
}

# Gives a line that says what has become of it.
write_replay <- function(replay, mirror) {
  room <- most_replay_bytes - cpp_serialized_size(replay)
  if (room < 0) {
    return("There is no replay file, since the element, `FUN` and `...` take over 64 MiB.")
  }
  globals <- variables_read(mirror)
  sizes <- vapply(globals, cpp_serialized_size, 0)
  kept <- order(sizes)[cumsum(sort(sizes)) <= room]
  packages <- grep("^package:", search(), value = TRUE)
  replay$globals <- globals[kept]
  replay <- c(replay, list(
    format = replay_format, version = replay_version,
    left_out = setdiff(names(globals), names(replay$globals)),
    packages = setdiff(sub("^package:", "", packages), default_packages())
  ))
  path <- file.path(cpp_claim_run_folder(job_directory()), sprintf("replay-%d.rds", replay$index))
  if (is.null(quietly(c(saveRDS(replay, path), TRUE)))) {
    return(sprintf("The replay file %s cannot be written.", quoted(path)))
  }
  sprintf("To run it again in any R: rmpipp::mpi_replay(%s)", deparse(short_path(path)))
}

# Of those with one name, the one that is first on the search path.
variables_read <- function(mirror) {
  reads <- unique(mirror$reads)
  reads <- reads[order(match(vapply(reads, `[[`, "", 1L), names(mirror$places)))]
  values <- lapply(reads, function(read) quietly(value_in(mirror, read[[1L]], read[[2L]])))
  names(values) <- vapply(reads, `[[`, "", 2L)
  values[!duplicated(names(values))]
}

# A handler gets the error as it is. Only if none takes it does the user get the whole story.
raise_element_error <- function(error, run) {
  signalCondition(error)
  failure <- run$values[[error$index]]
  calls <- paste0(error$traceback, attr(failure, "sites"))
  replay <- if (interactive()) {
    "To run it again here: mpi_replay(mpi_last_map()), with `debug = TRUE` to step through it."
  } else {
    write_replay(run$replay_of(error$index), run$mirror)
  }
  traceback <- if (length(calls) > 0L) c("Traceback on the slave:", paste0("  ", calls))
  old <- options(warning.length = 8170L, showErrorCalls = FALSE)
  on.exit(options(old))
  # It is no "error", so that calling handlers do not hear of the same one twice.
  stop(structure(
    list(message = join_lines(conditionMessage(error), c(traceback, replay)), call = error$call),
    class = "condition"
  ))
}
