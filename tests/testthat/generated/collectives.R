# Steps of collectives. See program.R for what a step is.

pick_root <- function(comm) pick(seq_len(comm$size)) - 1L

# A datum for each rank.
new_pieces <- function(comm, type, are_equal) {
  lengths <- replicate(if (are_equal) 1 else comm$size, pick_length(type))
  lapply(rep_len(lengths, comm$size), new_datum, type = type)
}

step_barrier <- function(comm) {
  new_step("mpi.barrier()", comm, function(rank) mpi.barrier(comm$number), function(rank) 1L)
}

step_bcast <- function(comm) {
  root <- pick_root(comm)
  datum <- new_datum()
  new_step(sprintf("a broadcast of type %d", datum$type), comm, function(rank) {
    if (datum$type == 0) {
      return(mpi.bcast.Robj(if (rank == root) value_of(datum), root, comm$number))
    }
    buffer <- if (rank == root) value_of(datum) else blank_for(datum)
    mpi.bcast(buffer, datum$type, root, comm$number)
  }, function(rank) value_of(datum))
}

step_gather <- function(comm) {
  root <- pick_root(comm)
  type <- pick(c(1, 2, 4))
  call <- pick(c("mpi.gather", "mpi.gatherv", "mpi.allgather", "mpi.allgatherv"))
  data <- new_pieces(comm, type, are_equal = !endsWith(call, "v"))
  counts <- vapply(data, `[[`, 0, "length")
  gets <- function(rank) rank == root || startsWith(call, "mpi.all")
  new_step(paste0(call, "()"), comm, function(rank) {
    own <- value_of(data[[rank + 1]])
    room <- blank(type, sum(counts))
    got <- switch(call,
      mpi.gather = mpi.gather(own, type, room, root, comm$number),
      mpi.gatherv = mpi.gatherv(own, type, room, counts, root, comm$number),
      mpi.allgather = mpi.allgather(own, type, room, comm$number),
      mpi.allgatherv = mpi.allgatherv(own, type, room, counts, comm$number)
    )
    if (gets(rank)) got
  }, function(rank) if (gets(rank)) joined(data))
}

step_gather_objects <- function(comm) {
  root <- pick_root(comm)
  data <- new_pieces(comm, 0, are_equal = FALSE)
  new_step("mpi.gather.Robj()", comm, function(rank) {
    mpi.gather.Robj(value_of(data[[rank + 1]]), root, comm$number, simplify = FALSE)
  }, function(rank) if (rank == root) lapply(data, value_of))
}

step_scatter <- function(comm) {
  root <- pick_root(comm)
  call <- pick(c("mpi.scatter", "mpi.scatterv", "mpi.scatter.Robj"))
  type <- if (call == "mpi.scatter.Robj") 0 else pick(c(1, 2, 4))
  data <- new_pieces(comm, type, are_equal = call == "mpi.scatter")
  counts <- vapply(data, `[[`, 0, "length")
  new_step(paste0(call, "()"), comm, function(rank) {
    whole <- if (rank == root) if (type == 0) lapply(data, value_of) else joined(data)
    own <- data[[rank + 1]]
    switch(call,
      mpi.scatter = mpi.scatter(whole, type, blank_for(own), root, comm$number),
      mpi.scatterv = mpi.scatterv(whole, counts, type, blank_for(own), root, comm$number),
      mpi.scatter.Robj = mpi.scatter.Robj(whole, root, comm$number)
    )
  }, function(rank) value_of(data[[rank + 1]]))
}

step_reduce <- function(comm) {
  root <- pick_root(comm)
  type <- pick(c(1, 2))
  data <- new_pieces(comm, type, are_equal = TRUE)
  operations <- list(sum = `+`, max = pmax, min = pmin)
  op <- pick(names(operations))
  algorithm <- pick(c(
    "at the root", "at the root", "native", "native", "reduce_bcast", "recursive_doubling", "ring",
    "rabenseifner", "two_level"
  ))
  gets <- function(rank) rank == root || algorithm != "at the root"
  new_step(sprintf("a reduction (%s, %s)", op, algorithm), comm, function(rank) {
    own <- value_of(data[[rank + 1]])
    if (algorithm != "at the root") {
      return(mpi.allreduce(own, type, op, comm$number, algorithm))
    }
    got <- mpi.reduce(own, type, op, root, comm$number)
    if (gets(rank)) got
  }, function(rank) if (gets(rank)) Reduce(operations[[op]], lapply(data, value_of)))
}

collective_steps <- list(
  step_barrier, step_bcast, step_gather, step_gather, step_gather_objects, step_scatter,
  step_reduce, step_reduce
)

step_dup <- function(comm, copy) {
  new_step("mpi.comm.dup()", comm, function(rank) {
    mpi.comm.dup(comm$number, copy$number)
    c(mpi.comm.rank(copy$number), mpi.comm.size(copy$number))
  }, function(rank) c(rank, comm$size))
}

# The grid may leave out the last ranks.
step_grid <- function(comm, grid) {
  columns <- pick(which(grid$size %% seq_len(grid$size) == 0))
  dims <- c(grid$size / columns, columns)
  new_step("mpi.cart.create()", comm, function(rank) {
    mpi.cart.create(comm$number, dims, c(TRUE, FALSE), FALSE, grid$number)
    if (!mpi.comm.is.null(grid$number)) mpi.cart.get(grid$number)$coords
  }, function(rank) if (rank < grid$size) c(rank %/% columns, rank %% columns))
}

step_free <- function(comm) {
  new_step("mpi.comm.free()", comm, function(rank) {
    mpi.comm.free(comm$number)
    mpi.comm.is.null(comm$number)
  }, function(rank) TRUE)
}
