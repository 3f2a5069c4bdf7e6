# What each slave of a run is doing. The steps that every batch takes cost the same for any number
# of slaves: `<<-` changes the vectors in place, and the idle slaves wait in a ring.

# By rank, `commands` has the running command or NA, `batches` the elements that the slave was last
# given, `sent_at` when that was, and `has_job` whether it holds the job. `busy` and `idle` are
# counts.
new_roster <- function(slaves) {
  roster <- environment()
  commands <- rep(NA_real_, slaves)
  batches <- vector("list", slaves)
  sent_at <- double(slaves)
  has_job <- logical(slaves)
  busy <- 0L
  ring <- seq_len(slaves)
  first <- 1L
  idle <- slaves

  roster$first_idle <- function() ring[[first]]
  # Takes the slave that has been idle longest out of the line.
  roster$next_idle <- function() {
    rank <- ring[[first]]
    first <<- first %% slaves + 1L
    idle <<- idle - 1L
    rank
  }
  roster$set_batch <- function(rank, index) batches[[rank]] <<- index
  roster$set_has_job <- function(rank, value) has_job[rank] <<- value
  roster$begin <- function(rank, command, time) {
    commands[[rank]] <<- command
    sent_at[[rank]] <<- time
    has_job[[rank]] <<- TRUE
    busy <<- busy + 1L
  }
  roster$end <- function(rank) {
    commands[[rank]] <<- NA_real_
    busy <<- busy - 1L
    roster$line_up(rank)
  }
  roster$line_up <- function(rank) {
    ring[[(first + idle - 1L) %% slaves + 1L]] <<- rank
    idle <<- idle + 1L
  }
  # An idle slave gets no more work.
  roster$retire <- function(rank) {
    others <- setdiff(ring[(first + seq_len(idle) - 2L) %% slaves + 1L], rank)
    ring[seq_along(others)] <<- others
    first <<- 1L
    idle <<- length(others)
  }
  roster
}

running_commands <- function(roster) roster$commands[!is.na(roster$commands)]
