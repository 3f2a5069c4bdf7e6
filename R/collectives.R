#' Broadcast a vector
#'
#' Every rank of `comm` makes the call, with the same `type`, `rank` and length. Slaves make it
#' only if they are told to, for instance with `mpi.bcast.cmd()`. To give slaves a variable, use
#' `mpi.bcast.Robj2slave()` instead.
#'
#' @inheritParams mpi.send
#' @inheritSection mpi.send Buffers
#' @param x Vector: the data on the sender, and a buffer of the same length on the others. It is
#'   converted to `type`; a buffer that had to be converted is not assigned to.
#' @param type Whole number: 1 for integer, 2 or 5 for double, 3 for character and 4 for raw.
#' @param rank Whole number: the sender's rank.
#' @param buffunit Ignored: vectors of any length can be sent.
#' @return The sender's data, without attributes, on every rank.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(limits <- mpi.bcast(double(2), type = 2))
#' mpi.bcast(c(0.5, 4), type = 2)
#' mpi.remote.exec(limits)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.bcast <- with_buffer(function(x, type, rank = 0, comm = 1, buffunit = 100) {
  .Call(`_rmpipp_cpp_broadcast`, as_buffer(x), type, rank, comm)
})

#' Gather vectors from all ranks
#'
#' Every rank of `comm` makes the call. The pieces are joined in the order of the ranks, on `root`
#' or, for the `all` forms, everywhere. The `v` forms allow pieces of different lengths. Single
#' strings are pasted together if `rdata` is one string, as from [string()]. Otherwise text is
#' joined as by [c()].
#'
#' @inheritParams mpi.send
#' @inheritSection mpi.send Buffers
#' @param x Vector: this rank's piece, which is converted to `type`.
#' @param rdata Vector of type `type`: a buffer with room for all pieces, where they arrive.
#' @param rcounts Whole numbers: the length of each rank's piece, where they arrive.
#' @param root Whole number: the rank that gets the pieces.
#' @return The filled buffer. Ranks that get nothing give `rdata` as it is.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mpi.gather(mpi.comm.rank()^2, 2, NULL))
#' mpi.gather(0, 2, double(3))
#' mpi.bcast.cmd(mpi.allgather(1L, 1, integer(3)))
#' mpi.allgather(0L, 1, integer(3))
#'
#' mpi.bcast.cmd(mpi.allgatherv(seq_len(mpi.comm.rank()), 1, integer(3), 0:2))
#' mpi.allgatherv(integer(0), 1, integer(3), 0:2)
#' mpi.bcast.cmd(mpi.gatherv(1:2, 1, NULL, NULL))
#' mpi.gatherv(0L, 1, integer(5), c(1, 2, 2))
#' mpi.close.Rslaves()
#' }
#' @export
mpi.gather <- with_buffer(function(x, type, rdata, root = 0, comm = 1) {
  .Call(`_rmpipp_cpp_gather`, x, type, as_buffer(rdata), NULL, root, comm, FALSE, FALSE)
})

#' @rdname mpi.gather
#' @export
mpi.gatherv <- with_buffer(function(x, type, rdata, rcounts, root = 0, comm = 1) {
  .Call(`_rmpipp_cpp_gather`, x, type, as_buffer(rdata), rcounts, root, comm, FALSE, TRUE)
})

#' @rdname mpi.gather
#' @export
mpi.allgather <- with_buffer(function(x, type, rdata, comm = 1) {
  .Call(`_rmpipp_cpp_gather`, x, type, as_buffer(rdata), NULL, NULL, comm, TRUE, FALSE)
})

#' @rdname mpi.gather
#' @export
mpi.allgatherv <- with_buffer(function(x, type, rdata, rcounts, comm = 1) {
  .Call(`_rmpipp_cpp_gather`, x, type, as_buffer(rdata), rcounts, NULL, comm, TRUE, TRUE)
})

join_text <- function(pieces, buffer) {
  text <- unlist(pieces, use.names = FALSE)
  is_pasted <- length(buffer) == 1L && all(lengths(pieces) == 1L) && !anyNA(text)
  if (is_pasted) paste(text, collapse = "") else text
}

#' Scatter a vector over all ranks
#'
#' Every rank of `comm` makes the call, and gets the next piece of the root's vector. For
#' `mpi.scatter()` a piece is as long as `rdata`, and for `mpi.scatterv()` as `scounts` says. Text
#' is cut between the characters of a single string, or else between strings; `mpi.scatter()` cuts
#' it into equal pieces.
#'
#' @inheritParams mpi.send
#' @inheritSection mpi.send Buffers
#' @param x Vector: on the root, the data, which are converted to `type`.
#' @param scounts Whole numbers: on the root, the length of each rank's piece.
#' @param rdata Vector of type `type`: the buffer.
#' @param root Whole number: the rank that has the data.
#' @return The filled buffer.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mine <- mpi.scatter(NULL, 1, integer(2)))
#' mpi.scatter(1:6, 1, integer(2))
#' mpi.remote.exec(mine)
#'
#' mpi.bcast.cmd(mine <- mpi.scatterv(NULL, NULL, 1, integer(3)))
#' mpi.scatterv(1:6, c(0, 3, 3), 1, integer(0))
#' mpi.remote.exec(mine)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.scatter <- with_buffer(function(x, type, rdata, root = 0, comm = 1) {
  .Call(`_rmpipp_cpp_scatter`, x, NULL, type, as_buffer(rdata), root, comm, FALSE)
})

#' @rdname mpi.scatter
#' @export
mpi.scatterv <- with_buffer(function(x, scounts, type, rdata, root = 0, comm = 1) {
  .Call(`_rmpipp_cpp_scatter`, x, scounts, type, as_buffer(rdata), root, comm, TRUE)
})

is_one_string <- function(x) length(x) == 1L && !is.na(x)

text_units <- function(x) as.double(if (is_one_string(x)) nchar(x) else length(x))

cut_text <- function(x, counts) {
  ends <- cumsum(counts)
  if (is_one_string(x)) {
    return(as.list(substring(x, ends - counts + 1, ends)))
  }
  Map(function(end, count) .subset(x, seq.int(end - count + 1, length.out = count)), ends, counts)
}

# Evaluates `code` on the way into a collective. If it fails, the other ranks are told, so that they
# do not wait for this one.
joining <- function(call, comm, code) {
  force(comm)
  withCallingHandlers(code, error = function(error) {
    if (reporter_of_error() == "") cpp_forfeit(call, comm, conditionMessage(error))
  })
}
