# Every collective, as a function that any rank of communicator 1 can call. Each gives whether this
# rank got the complete right result. The data differ from `turn` to turn, so a stale part shows.
# `size` is the number of doubles that a rank contributes.
collectives <- local({
  share <- function(rank, turn, size) seq_len(size) + 1000 * rank + turn
  everyone <- function() seq_len(mpi.comm.size()) - 1
  mine <- function(turn, size) share(mpi.comm.rank(), turn, size)
  shares <- function(turn, size) lapply(everyone(), share, turn, size)
  joined <- function(turn, size) unlist(shares(turn, size))
  counts <- function(size) rep(size, mpi.comm.size())
  room <- function(size) double(size * mpi.comm.size())
  is_root <- function(root) mpi.comm.rank() == root
  at_root <- function(root, got, wanted) {
    force(got)
    !is_root(root) || identical(got, wanted)
  }

  list(
    barrier = function(turn, size, root) {
      mpi.barrier()
      TRUE
    },
    bcast = function(turn, size, root) {
      identical(mpi.bcast(mine(turn, size), 2, root), share(root, turn, size)) || is_root(root)
    },
    bcast.Robj = function(turn, size, root) {
      got <- mpi.bcast.Robj(if (is_root(root)) list(mine(turn, size)), root)
      is_root(root) || identical(got, list(share(root, turn, size)))
    },
    gather = function(turn, size, root) {
      at_root(root, mpi.gather(mine(turn, size), 2, room(size), root), joined(turn, size))
    },
    gatherv = function(turn, size, root) {
      got <- mpi.gatherv(mine(turn, size), 2, room(size), counts(size), root)
      at_root(root, got, joined(turn, size))
    },
    gather.Robj = function(turn, size, root) {
      at_root(root, mpi.gather.Robj(mine(turn, size), root, simplify = FALSE), shares(turn, size))
    },
    allgather = function(turn, size, root) {
      identical(mpi.allgather(mine(turn, size), 2, room(size)), joined(turn, size))
    },
    allgatherv = function(turn, size, root) {
      identical(mpi.allgatherv(mine(turn, size), 2, room(size), counts(size)), joined(turn, size))
    },
    allgather.Robj = function(turn, size, root) {
      identical(as.vector(mpi.allgather.Robj(mine(turn, size))), joined(turn, size))
    },
    scatter = function(turn, size, root) {
      identical(mpi.scatter(joined(turn, size), 2, double(size), root), mine(turn, size))
    },
    scatterv = function(turn, size, root) {
      got <- mpi.scatterv(joined(turn, size), counts(size), 2, double(size), root)
      identical(got, mine(turn, size))
    },
    scatter.Robj = function(turn, size, root) {
      identical(mpi.scatter.Robj(if (is_root(root)) shares(turn, size), root), mine(turn, size))
    },
    reduce = function(turn, size, root) {
      at_root(root, mpi.reduce(mine(turn, size), 2, "sum", root), Reduce(`+`, shares(turn, size)))
    },
    allreduce = function(turn, size, root) {
      identical(mpi.allreduce(mine(turn, size), 2, "sum"), Reduce(`+`, shares(turn, size)))
    }
  )
})

# Repeats a collective until it raises, or `turns` times.
repeat_collective <- function(name, size, root, turns = Inf) {
  turn <- 0
  wrong <- 0
  ending <- tryCatch(
    {
      while (turn < turns) {
        wrong <- wrong + !collectives[[name]](turn, size, root)
        turn <- turn + 1
      }
      "finished"
    },
    error = function(error) class(error)[[1]]
  )
  list(turns = turn, wrong = wrong, ending = ending)
}
