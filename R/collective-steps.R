# What the collectives that move data share.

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
    cpp_forfeit(step$call, step$comm, conditionMessage(error))
  })
}

# Runs the collective, and gives a list of the pieces that this rank gets. A `type` of NULL is for
# objects, which go by `names` in complaints. The counts are those of src/watch/fingerprint.h.
run_step <- function(step, type, pieces, count = -1, counts = double(), own_count = -1,
                     names = character()) {
  plan <- list(
    operation = step$operation, root = step$root, type = type, count = count, counts = counts,
    own_count = own_count
  )
  cpp_collect(step$call, step$comm, plan, pieces, names)
}

# As run_step(), for vectors of one of the four types. Text has no counts to agree on, except on a
# plain communicator, where it is the bytes that a C program would see.
run_typed_step <- function(step, type, pieces, ...) {
  if (type != 3) {
    return(run_step(step, type, pieces, ...))
  }
  if (!step$plain) {
    return(run_step(step, type, pieces))
  }
  bytes <- run_step(step, 4L, lapply(pieces, function(text) charToRaw(enc2utf8(text))), ...)
  lapply(bytes, function(piece) `Encoding<-`(readBin(c(piece, raw(1L)), ""), "UTF-8"))
}

# The count that MPI knows `x` by.
count_of <- function(x, step) {
  if (!is.character(x) || !step$plain) {
    return(length(x))
  }
  if (length(x) != 1L || is.na(x)) {
    abort(
      sprintf("%s() can carry only a single string on a plain communicator.", step$call),
      details = "Use its .Robj form for other character vectors."
    )
  }
  nchar(enc2utf8(x), "bytes")
}

# On a plain communicator a string's width is its count, so its variable has to stay as it is.
fill_step_buffer <- function(step, buffer, type, pieces) {
  if (type == 3 && step$plain) pieces[[1L]] else fill_buffer(buffer, type, pieces)
}

check_room <- function(buffer, type, needed) {
  cpp_check_buffer(buffer, type, "rdata")
  room <- length(buffer[[1L]])
  if (type != 3 && room < needed) {
    abort(sprintf("`rdata` has room for %.0f elements, but %.0f will arrive.", room, needed))
  }
}

check_counts <- function(counts, step, name = deparse(substitute(counts))) {
  if (!is_whole_vector(counts, min = 0, max = 2^52) || length(counts) != step$peers) {
    refuse(name, sprintf("%d whole numbers from 0, one for each rank", step$peers), counts)
  }
  as.double(counts)
}

is_whole_vector <- function(x, min = -.Machine$integer.max, max = .Machine$integer.max) {
  is.numeric(x) && !anyNA(x) && all(x == trunc(x) & x >= min & x <= max)
}
