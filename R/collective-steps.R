# What the collectives on R objects share.

# MPI_ROOT: on an intercommunicator, the root of a collective names itself by this.
this_root <- -4L

# One rank's part in one collective. `peers` is the number of ranks that give or get a piece.
new_step <- function(operation, comm, suffix = "") {
  facts <- cpp_comm_facts(comm)
  list(
    call = paste0("mpi.", operation, suffix), operation = operation, comm = comm,
    rank = facts$rank, peers = if (facts$remote_size > 0L) facts$remote_size else facts$size,
    plain = facts$plain, root = mpi.proc.null(), is_root = TRUE, is_peer = TRUE
  )
}

with_root <- function(step, root, name = "root") {
  step$root <- cpp_check_root(root, name, step$comm)
  is_inter <- step$plain && cpp_comm_facts(step$comm)$remote_size > 0L
  step$is_root <- step$root == if (is_inter) this_root else step$rank
  step$is_peer <- step$root >= 0L
  step
}

# Evaluates `code`. If it fails, the other ranks are told, so that they do not wait for this one.
joining <- function(step, code) {
  withCallingHandlers(code, error = function(error) {
    if (reporter_of_error() == "") cpp_forfeit(step$call, step$comm, conditionMessage(error))
  })
}

# Runs the collective, and gives a list of the pieces that this rank gets. A `type` of NULL is for
# objects, which go by `names` in complaints. The counts are those of src/protocol/fingerprint.h.
run_step <- function(step, type, pieces, count = -1, counts = double(), own_count = -1,
                     names = character()) {
  plan <- list(
    operation = step$operation, root = step$root, type = type, count = count, counts = counts,
    own_count = own_count
  )
  cpp_collect(step$call, step$comm, plan, pieces, names)
}

is_whole_vector <- function(x, min = -.Machine$integer.max, max = .Machine$integer.max) {
  is.numeric(x) && !anyNA(x) && all(x == trunc(x) & x >= min & x <= max)
}
