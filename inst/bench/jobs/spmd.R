# The workloads of a job without a master.
source("measure.R")

contender <- setting("contender")
suppressMessages(library(contender, character.only = TRUE))
world <- if (contender == "pbdMPI") {
  list(
    rank = comm.rank(), size = comm.size(), barrier = barrier, close = finalize,
    sum = function(x) allreduce(x, double(length(x))), max = function(x) allreduce(x, op = "max"),
    bcast = function(x) bcast(x), allgather = function(x) allgather(x, double(size)),
    sendrecv = function(x) sendrecv(x, double(length(x)), right, 0L, left, 0L),
    broadcast = function(x) bcast(x), send = function(x, to) send(x, to),
    receive = function(from) recv(double(1), from)
  )
} else {
  list(
    rank = mpi.comm.rank(0), size = mpi.comm.size(0), barrier = function() mpi.barrier(0),
    close = mpi.quit, sum = function(x) mpi.allreduce(x, 2, "sum", 0),
    max = function(x) mpi.allreduce(x, 2, "max", 0),
    bcast = function(x) mpi.bcast(x, 2, 0, 0),
    allgather = function(x) mpi.allgather(x, 2, double(size), 0),
    sendrecv = function(x) mpi.sendrecv(x, 2, right, 0, double(length(x)), 2, left, 0, 0),
    broadcast = function(x) mpi.bcast.Robj(x, 0, 0),
    send = function(x, to) mpi.send(x, 2, to, 0, 0),
    receive = function(from) mpi.recv(double(1), 2, from, 0, 0)
  )
}
rank <- world$rank
size <- world$size
left <- (rank - 1L) %% size
right <- (rank + 1L) %% size

time_together <- function(operation, x, check, prepare = function() NULL) {
  start_together <- function() {
    prepare()
    world$barrier()
  }
  measure(function() operation(x), check, start_together, world$max)
}

time_sum <- function(count) {
  x <- seq_len(count) / 2
  time_together(world$sum, x, equals(x * size))
}

echo <- function(x) {
  if (rank == 1) {
    return(world$send(world$receive(0), 0))
  }
  world$send(x, 1)
  world$receive(1)
}

workloads <- list(
  barrier = function() measure(world$barrier, function(got) TRUE, world$barrier, world$max),
  bcast1 = function() time_together(world$bcast, rank + 0.5, function(got) rank == 0 || got == 0.5),
  allgather1 = function() time_together(world$allgather, rank + 0.5, equals(seq_len(size) - 0.5)),
  sendrecv = function() time_together(world$sendrecv, rank + 1:1e3 / 2, equals(left + 1:1e3 / 2)),
  allreduce1 = function() time_sum(1),
  allreduce = function() time_sum(2^20 * scale),
  broadcast = function() {
    x <- list(values = seq_len(2^25 * scale) / 2)
    arrived <- function(got) rank == 0 || identical(got, x)
    time_together(world$broadcast, if (rank == 0) x, arrived, gc)
  },
  echo = function() time_together(echo, 0.5, function(got) rank == 1 || identical(got, 0.5))
)
measure_all(workloads, tell = rank == 0)
invisible(world$close())
