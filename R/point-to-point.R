#' Send and receive vectors
#'
#' `mpi.send()` and `mpi.recv()` return when their part is done. `mpi.isend()` and `mpi.irecv()`
#' return at once, and are completed by [mpi.wait()] and its kin. Any send matches any receive.
#'
#' A message that is longer than the buffer, or of another type, is an error and stays unread. Any
#' message can be received as type 4.
#'
#' @section Buffers:
#' If a buffer is a variable or an element (`rows[[i]]`, `state$halo`), the result is assigned to
#' it, with the indices that it had at the call. Other variables that shared its value do not
#' change. A short message replaces the start of the buffer; the rest and the attributes stay.
#' Character vectors arrive whole, whatever the size of the buffer.
#'
#' @section When a send waits:
#' A rank holds at most `getOption("rmpipp.buffer")` bytes, 128 MiB by default, of messages that no
#' receive has asked for, and of commands that wait their turn. An eighth of that is kept for small
#' messages. The sender of one that does not fit waits, though a probe still finds it. If nothing
#' else keeps the job from going on, as when all ranks send before they receive, the receiver takes
#' more. So it does while it polls in vain for a later message of that sender, and after a minute of
#' any polling. It cannot see other loops that wait, such as for a file that the sender writes after
#' its send: raise the option for those.
#'
#' A message above 64 KiB that is still unread when its receiver closes gives a warning.
#'
#' @param x Vector: the data, which are converted to `type`, or a buffer of that type.
#' @param type Whole number: 1 for integer, 2 for double, 3 for character and 4 for raw.
#' @param dest Whole number: the receiver's rank, or [mpi.proc.null()].
#' @param source Whole number: the sender's rank, [mpi.any.source()] or [mpi.proc.null()].
#' @param tag Whole number from 0 that labels the message. A receive takes [mpi.any.tag()] too.
#' @param comm Whole number: the communicator. The master and its slaves share 1, and the ranks
#'   that `mpirun` started share 0.
#' @param status Whole number from 0: the status that is to describe the message. See
#'   [mpi.get.count()].
#' @param request Whole number from 0: the number by which to complete the operation.
#' @return `mpi.recv()` gives the filled buffer. The others give `NULL`.
#' @seealso [mpi.send.Robj()] for any R object.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.bcast.cmd(mpi.send(mpi.comm.rank() * 1:3, type = 1, dest = 0, tag = 7))
#' mpi.recv(integer(3), type = 1, source = 1, tag = 7)
#'
#' second <- integer(3)
#' mpi.irecv(second, type = 1, source = 2, tag = 7, request = 0)
#' mpi.wait(0)
#' second
#'
#' mpi.isend(pi, type = 2, dest = 1, tag = 8, request = 0)
#' mpi.remote.exec(if (mpi.comm.rank() == 1) mpi.recv(double(1), 2, 0, 8))
#' mpi.wait(0)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.send <- function(x, type, dest, tag, comm = 1) {
  .Call(`_rmpipp_cpp_send`, x, type, dest, tag, comm, NULL, TRUE)
}

#' @rdname mpi.send
#' @export
mpi.isend <- function(x, type, dest, tag, comm = 1, request = 0) {
  invisible(.Call(`_rmpipp_cpp_send`, x, type, dest, tag, comm, request, FALSE))
}

#' @rdname mpi.send
#' @export
mpi.recv <- with_buffer(function(x, type, source, tag, comm = 1, status = 0) {
  .Call(`_rmpipp_cpp_receive`, as_buffer(x), type, source, tag, comm, status)
})

#' @rdname mpi.send
#' @export
mpi.irecv <- with_buffer(function(x, type, source, tag, comm = 1, request = 0) {
  invisible(.Call(`_rmpipp_cpp_start_receive`, as_buffer(x), type, source, tag, comm, request))
})

#' Send and receive R objects
#'
#' The message is what [serialize()] gives, so it can also be probed, counted and received as raw
#' bytes, and `mpi.recv.Robj()` reads serialized bytes that were sent with [mpi.send()].
#'
#' @inheritParams mpi.send
#' @param obj Any R object. A connection in it is an error of class `rmpipp_unshippable`.
#' @return `mpi.recv.Robj()` gives the object. The others give `NULL`, invisibly.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.send.Robj(cars, dest = 1, tag = 1)
#' mpi.isend.Robj(women, dest = 2, tag = 1, request = 0)
#' mpi.remote.exec(names(mpi.recv.Robj(source = 0, tag = 1)))
#' mpi.wait(0)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.send.Robj <- function(obj, dest, tag, comm = 1) {
  invisible(.Call(`_rmpipp_cpp_send_object`, obj, substitute(obj), dest, tag, comm, NULL, TRUE))
}

#' @rdname mpi.send.Robj
#' @export
mpi.isend.Robj <- function(obj, dest, tag, comm = 1, request = 0) {
  invisible(.Call(`_rmpipp_cpp_send_object`, obj, substitute(obj), dest, tag, comm, request, FALSE))
}

#' @rdname mpi.send.Robj
#' @export
mpi.recv.Robj <- function(source, tag, comm = 1, status = 0) {
  .Call(`_rmpipp_cpp_receive_object`, source, tag, comm, status)
}

#' Send and receive in one call
#'
#' The two halves run side by side, so ranks can pass data round a ring without waiting for each
#' other in a cycle. `mpi.sendrecv.replace()` uses one buffer for both.
#'
#' @inheritParams mpi.send
#' @inheritSection mpi.send Buffers
#' @param senddata Vector: the data, which are converted to `sendtype`.
#' @param recvdata Vector of type `recvtype`: the buffer.
#' @param x Vector of type `type`: the data, and then the buffer.
#' @param sendtype,recvtype,type Whole numbers: 1 for integer, 2 for double, 3 for character and 4
#'   for raw.
#' @param sendtag,recvtag Whole numbers from 0: the tags. `recvtag` can be [mpi.any.tag()].
#' @return The filled buffer.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.remote.exec({
#'   me <- mpi.comm.rank()
#'   mpi.sendrecv(10 * me, 2, 3 - me, 0, double(1), 2, 3 - me, 0)
#' })
#' mpi.remote.exec(mpi.sendrecv.replace(me, 1, 3 - me, 0, 3 - me, 0))
#' mpi.close.Rslaves()
#' }
#' @export
mpi.sendrecv <- with_buffer(function(senddata, sendtype, dest, sendtag, recvdata, recvtype,
                                     source, recvtag, comm = 1, status = 0) {
  .Call(
    `_rmpipp_cpp_exchange`, senddata, sendtype, dest, sendtag,
    as_buffer(recvdata), recvtype, source, recvtag, comm, status, FALSE
  )
})

#' @rdname mpi.sendrecv
#' @export
mpi.sendrecv.replace <- with_buffer(function(x, type, dest, sendtag, source, recvtag, comm = 1,
                                             status = 0) {
  .Call(
    `_rmpipp_cpp_exchange`,
    NULL, type, dest, sendtag, as_buffer(x), type, source, recvtag, comm, status, TRUE
  )
})

#' Look at a message without receiving it
#'
#' `mpi.probe()` waits for a matching message, and `mpi.iprobe()` only looks. Both describe it in
#' a status, as a receive does. The other two functions read a status.
#'
#' @inheritParams mpi.send
#' @param status Whole number from 0: the status to write or read.
#' @return
#' * `mpi.probe()`: `1L`.
#' * `mpi.iprobe()`: `TRUE` if there is a message, else `FALSE`.
#' * `mpi.get.sourcetag()`: an integer vector of the sender's rank and the tag.
#' * `mpi.get.count()`: the message's length in elements of `type` (bytes for text), or `-32766L`
#'   if that is not a whole number.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
#' mpi.iprobe(mpi.any.source(), mpi.any.tag())
#' mpi.bcast.cmd(if (mpi.comm.rank() == 2) mpi.send(runif(4), 2, 0, 9))
#' mpi.probe(mpi.any.source(), mpi.any.tag())
#' from <- mpi.get.sourcetag()
#' mpi.recv(double(mpi.get.count(2)), 2, from[1], from[2])
#' mpi.close.Rslaves()
#' }
#' @export
mpi.probe <- function(source, tag, comm = 1, status = 0) {
  as.integer(.Call(`_rmpipp_cpp_probe`, source, tag, comm, status, TRUE))
}

#' @rdname mpi.probe
#' @export
mpi.iprobe <- function(source, tag, comm = 1, status = 0) {
  .Call(`_rmpipp_cpp_probe`, source, tag, comm, status, FALSE)
}

#' @rdname mpi.probe
#' @export
mpi.get.sourcetag <- function(status = 0) {
  .Call(`_rmpipp_cpp_status_envelope`, status)
}

#' @rdname mpi.probe
#' @export
mpi.get.count <- function(type, status = 0) {
  .Call(`_rmpipp_cpp_status_count`, type, status)
}

#' Wildcards and the null rank
#'
#' A receive or probe from `mpi.any.source()`, or with `mpi.any.tag()`, matches any sender or any
#' tag. A send to `mpi.proc.null()`, or a receive from it, does nothing and returns at once.
#'
#' @return An integer: -1 for the wildcards and -2 for the null rank.
#' @examples
#' c(mpi.any.source(), mpi.any.tag(), mpi.proc.null())
#' @export
mpi.any.source <- function() -1L

#' @rdname mpi.any.source
#' @export
mpi.any.tag <- function() -1L

#' @rdname mpi.any.source
#' @export
mpi.proc.null <- function() -2L
