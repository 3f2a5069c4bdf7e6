#' Give each slave its own stream of random numbers
#'
#' Switches every slave to the `"L'Ecuyer-CMRG"` generator. Slave `i` gets the `i`th stream after
#' `set.seed(iseed)`, as made by [parallel::nextRNGStream()]. The master's
#' generator and its state stay as they are.
#'
#' The streams belong to slaves, so results depend on which slave does what, and a restarted slave
#' does not get its stream back. [mpi_map()] gives each element a stream and has neither limit.
#'
#' @param iseed A whole number for [set.seed()], or `NULL` for streams that differ at each call.
#' @param comm The number of the slaves' communicator.
#' @return A list with each slave's new `.Random.seed`, invisibly.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.setup.rngstream(1)
#' mpi.remote.exec(runif(1))
#' mpi.close.Rslaves()
#' }
mpi.setup.rngstream <- function(iseed = NULL, comm = 1) {
  # As in set.seed(), only the first of several numbers counts.
  if (is.numeric(iseed) && length(iseed) > 1L) iseed <- iseed[[1L]]
  if (!is.null(iseed)) iseed <- check_seed(iseed)
  slaves <- pool_size(comm)
  stream <- first_stream(iseed)
  seeds <- vector("list", slaves)
  for (rank in seq_len(slaves)) seeds[[rank]] <- stream <- parallel::nextRNGStream(stream)
  apply_one_each(seeds, set_random_state, list(), comm, "mpi.setup.rngstream")
  invisible(seeds)
}

# Like set.seed(), this drops a fraction.
check_seed <- function(value, name = deparse(substitute(value)), others = "NULL") {
  if (!is_number(value) || abs(value) > .Machine$integer.max) {
    refuse(name, paste(others, "or a number that fits an integer"), value)
  }
  as.integer(value)
}

# The .Random.seed that set.seed() would make for L'Ecuyer's generator.
first_stream <- function(seed, ...) {
  restore <- save_random_state()
  on.exit(restore())
  set.seed(seed, kind = "L'Ecuyer-CMRG", ...)
  globalenv()$.Random.seed
}

set_random_state <- function(state) {
  global <- globalenv()
  global$.Random.seed <- state
  NULL
}

# Gives a function that puts the generator back as it is now.
save_random_state <- function() {
  state <- globalenv()$.Random.seed
  kinds <- if (is.null(state)) RNGkind()
  function() {
    if (is.null(state)) {
      # R remembers the kind even without a state. It warns whenever "Rounding" is chosen.
      suppressWarnings(RNGkind(kinds[[1L]], kinds[[2L]], kinds[[3L]]))
      rm(".Random.seed", envir = globalenv())
    } else {
      set_random_state(state)
    }
  }
}

# For calls of processx, which names a process at random and so would use up the user's stream.
with_fresh_seed <- function(code) {
  restore <- save_random_state()
  on.exit(restore())
  set.seed(NULL)
  code
}
