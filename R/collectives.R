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
mpi.bcast <- function(x, type, rank = 0, comm = 1, buffunit = 100) {
  step <- new_step("bcast", comm)
  joining(step, {
    buffer <- as_buffer(substitute(x), x, parent.frame())
    step <- with_root(step, rank, "rank")
    if (is_number(type) && type == 5) type <- 2
    data <- cpp_convert(buffer[[1L]], type)
    count <- count_of(data, step)
  })
  got <- run_typed_step(step, type, if (step$is_root) list(data) else list(), count)
  if (length(got) == 0L) {
    return(if (is.null(attributes(data))) data else `attributes<-`(data, NULL))
  }
  if (typeof(data) == typeof(buffer[[1L]])) fill_step_buffer(step, buffer, type, got)
  got[[1L]]
}

#' Gather vectors from all ranks
#'
#' Every rank of `comm` makes the call. The pieces are joined in the order of the ranks, on `root`
#' or, for the `all` forms, everywhere. The `v` forms allow pieces of different lengths. Single
#' strings are pasted into one string; other character vectors are joined as by [c()].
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
#'
#' mpi.bcast.cmd(mpi.allgatherv(seq_len(mpi.comm.rank()), 1, integer(3), 0:2))
#' mpi.allgatherv(integer(0), 1, integer(3), 0:2)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.gather <- function(x, type, rdata, root = 0, comm = 1) {
  gather_vectors(
    "gather", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), comm, root = root
  )
}

#' @rdname mpi.gather
#' @export
mpi.gatherv <- function(x, type, rdata, rcounts, root = 0, comm = 1) {
  gather_vectors(
    "gatherv", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), comm, rcounts, root
  )
}

#' @rdname mpi.gather
#' @export
mpi.allgather <- function(x, type, rdata, comm = 1) {
  gather_vectors(
    "allgather", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), comm
  )
}

#' @rdname mpi.gather
#' @export
mpi.allgatherv <- function(x, type, rdata, rcounts, comm = 1) {
  gather_vectors(
    "allgatherv", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), comm, rcounts
  )
}

gather_vectors <- function(operation, x, type, buffer, comm, rcounts, root) {
  step <- new_step(operation, comm)
  varies <- endsWith(operation, "v")
  counts <- double()
  joining(step, {
    force(buffer)
    if (startsWith(operation, "gather")) step <- with_root(step, root)
    data <- cpp_convert(x, type)
    own <- count_of(data, step)
    if (step$is_root) {
      if (varies) counts <- check_counts(rcounts, step)
      check_room(buffer, type, if (varies) sum(counts) else as.double(own) * step$peers)
    }
  })
  pieces <- if (step$is_peer) list(data) else list()
  got <- run_typed_step(step, type, pieces, if (varies) -1 else own, counts, own)
  if (!step$is_root) {
    return(buffer[[1L]])
  }
  fill_step_buffer(step, buffer, type, if (type == 3) list(join_text(got)) else got)
}

join_text <- function(pieces) {
  text <- unlist(pieces, use.names = FALSE)
  if (all(lengths(pieces) == 1L) && !anyNA(text)) paste(text, collapse = "") else text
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
mpi.scatter <- function(x, type, rdata, root = 0, comm = 1) {
  scatter_vector(
    "scatter", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), root, comm
  )
}

#' @rdname mpi.scatter
#' @export
mpi.scatterv <- function(x, scounts, type, rdata, root = 0, comm = 1) {
  scatter_vector(
    "scatterv", x, type, as_buffer(substitute(rdata), rdata, parent.frame()), root, comm, scounts
  )
}

scatter_vector <- function(operation, x, type, buffer, root, comm, scounts) {
  step <- new_step(operation, comm)
  varies <- operation == "scatterv"
  pieces <- list()
  joining(step, {
    step <- with_root(step, root)
    cpp_check_buffer(buffer, type, "rdata")
    room <- count_of(buffer[[1L]], step)
    if (step$is_root) {
      data <- cpp_convert(x, type)
      each <- if (type == 3 && !varies) equal_share(data, step$peers) else room
      pieces <- cut_vector(data, if (varies) check_counts(scounts, step) else rep(each, step$peers))
    }
  })
  counts <- if (varies) vapply(pieces, count_of, 0, step) else double()
  # Plain MPI does not tell how much has arrived, so it receives over a copy of the buffer.
  if (varies && step$plain && !step$is_root && type != 3) {
    pieces <- list(cpp_convert(buffer[[1L]], type))
  }
  got <- run_typed_step(step, type, pieces, if (varies) -1 else room, counts, room)
  if (step$is_peer) fill_step_buffer(step, buffer, type, got) else buffer[[1L]]
}

is_one_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)

units_in <- function(x) if (is_one_string(x)) nchar(x) else length(x)

equal_share <- function(x, ranks) {
  if (units_in(x) %% ranks != 0) {
    abort(
      sprintf("Text of length %.0f cannot be cut into %d equal pieces.", units_in(x), ranks),
      details = "Use mpi.scatterv() or mpi.scatter.Robj()."
    )
  }
  units_in(x) / ranks
}

cut_vector <- function(x, counts) {
  ends <- cumsum(as.double(counts))
  needed <- ends[[length(ends)]]
  if (units_in(x) < needed) {
    abort(sprintf("`x` has length %.0f, but the ranks are to get %.0f.", units_in(x), needed))
  }
  if (is_one_string(x)) {
    return(as.list(substring(x, ends - counts + 1, ends)))
  }
  Map(function(end, count) .subset(x, seq.int(end - count + 1, length.out = count)), ends, counts)
}
