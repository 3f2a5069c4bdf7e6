#' Give each slave or rank its own stream of random numbers
#'
#' Switches every slave to the `"L'Ecuyer-CMRG"` generator. Slave `i` gets the `i`th stream after
#' `set.seed(iseed)`, as made by [parallel::nextRNGStream()]. The master's
#' generator and its state stay as they are.
#'
#' The streams belong to slaves, so results depend on which slave does what, and a restarted slave
#' does not get its stream back. [mpi_map()] gives each element a stream and has neither limit.
#'
#' In an SPMD job every rank makes the call, as `mpi.setup.rngstream(1, comm = 0)`. Rank `r` gets
#' stream `r + 1` of rank 0's `iseed`.
#'
#' @param iseed A whole number for [set.seed()], or `NULL` for streams that differ at each call.
#' @param comm A whole number: the slaves' communicator, or one whose ranks all make the call.
#' @return Invisibly, a list with each slave's new `.Random.seed`, or in an SPMD job this rank's.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.setup.rngstream(1)
#' mpi.remote.exec(runif(1))
#' mpi.close.Rslaves()
#' }
mpi.setup.rngstream <- function(iseed = NULL, comm = 1) {
  if (!cpp_comm_facts(comm)$pool) {
    return(invisible(seed_own_rank(iseed, comm)))
  }
  slaves <- pool_size(comm)
  stream <- first_stream(first_seed(iseed))
  seeds <- vector("list", slaves)
  for (rank in seq_len(slaves)) seeds[[rank]] <- stream <- parallel::nextRNGStream(stream)
  apply_one_each(seeds, set_random_state, list(), comm, "mpi.setup.rngstream")
  invisible(seeds)
}

seed_own_rank <- function(iseed, comm) {
  own <- joining("mpi.setup.rngstream", comm, first_stream(first_seed(iseed)))
  stream <- cpp_stream_of(mpi.bcast(own, type = 1, comm = comm), cpp_comm_rank(comm) + 1L)
  set_random_state(stream)
  stream
}

# As in set.seed(), only the first of several numbers counts.
first_seed <- function(iseed) {
  if (is.numeric(iseed) && length(iseed) > 1L) iseed <- iseed[[1L]]
  if (!is.null(iseed)) check_seed(iseed)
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
