# Makes a correct MPI program from a seed, and runs it. Every rank makes the same one.
#
# A program is a list of steps. A step's run(rank) makes that rank's calls and gives what they gave.
# Its want(rank) works out the same in plain R, without MPI.

# Ranks outside `comm` skip the step.
new_step <- function(name, comm, run, want) {
  if (is.null(comm)) {
    return(list(name = name, run = run, want = want))
  }
  for_members <- function(f) function(rank) if (rank < comm$size) f(rank)
  name <- sprintf("%s on communicator %d", name, comm$number)
  list(name = name, run = for_members(run), want = for_members(want))
}

generate_steps <- function(first_comm, has_master, count) {
  comms <- list(first_comm)
  last_number <- 10L
  pick_comm <- function() pick(comms)[[1]]
  collective <- function() take(collective_steps, pick_comm())
  constructor <- function() {
    old <- pick_comm()
    is_grid <- pick(c(TRUE, FALSE))
    last_number <<- last_number + 1L
    new <- list(number = last_number, size = max(2L, old$size - is_grid * pick(0:1)))
    comms[[length(comms) + 1]] <<- new
    if (is_grid) step_grid(old, new) else step_dup(old, new)
  }
  free <- function(index = 1 + pick(seq_along(comms[-1]))) {
    freed <- comms[[index]]
    comms[[index]] <<- NULL
    step_free(freed)
  }
  # The second argument is drawn only by the steps that use it, and after the first.
  messages <- function() take(message_steps, pick_comm(), pick(c(collective, constructor))[[1]]())
  command <- function() take(command_steps, first_comm$size - 1)
  take <- function(makers, first, ...) {
    force(first)
    pick(makers)[[1]](first, ...)
  }

  steps <- lapply(seq_len(count), function(i) {
    kinds <- c(
      rep(c(messages), 5), rep(c(collective), 3), constructor, rep(c(free), length(comms) - 1),
      if (has_master) c(command, command)
    )
    pick(kinds)[[1]]()
  })
  c(steps, lapply(rev(seq_along(comms)[-1]), free))
}

# What this rank is doing. `trail` is a folder in which each rank keeps a file that says so.
running <- new.env()

leave_trail <- function(text) {
  writeLines(text, file.path(running$trail, sprintf("rank-%d", running$rank)))
}

load_program <- function(seed, comm, count, trail) {
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  options(rmpipp.buffer = c(2^27, 2e4, 3e5, 4e6)[[seed %% 4 + 1]])
  steps <- generate_steps(list(number = comm, size = mpi.comm.size(comm)), comm == 1, count)
  list2env(list(seed = seed, steps = steps, rank = mpi.comm.rank(comm), trail = trail), running)
  invisible()
}

# A warning is a false alarm, and so a failure. A slave that has failed keeps its trail as it is.
take_step <- function(index) {
  if (!is.null(running$failure)) stop(running$failure)
  step <- running$steps[[index]]
  label <- sprintf("seed %d, step %d, rank %d: %s", running$seed, index, running$rank, step$name)
  fail <- function(condition) {
    running$failure <- paste0(label, ": ", conditionMessage(condition))
    leave_trail(running$failure)
    stop(running$failure, call. = FALSE)
  }
  leave_trail(label)
  tryCatch(warning = fail, error = fail, {
    got <- step$run(running$rank)
    want <- step$want(running$rank)
    if (!identical(got, want)) stop("wrong value. ", toString(all.equal(want, got, tolerance = 0)))
  })
  invisible()
}

end_programs <- function() if (is.null(running$failure)) leave_trail("finished")

# On the master if `comm` is 1, and on every rank if it is 0.
run_programs <- function(seeds, comm, count, trail) {
  everywhere <- function(name, ...) {
    if (comm == 1) do.call(mpi.bcast.cmd, list(name, ...))
    do.call(name, list(...))
  }
  for (seed in seeds) {
    everywhere("load_program", seed, comm, count, trail)
    for (index in seq_along(running$steps)) {
      is_masters <- isTRUE(running$steps[[index]]$is_masters)
      if (is_masters) take_step(index) else everywhere("take_step", index)
    }
  }
  if (comm == 1) mpi.remote.exec(end_programs())
  end_programs()
}
