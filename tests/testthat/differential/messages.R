# Two ranks: sends, receives, probes and requests.
me <- mpi.comm.rank(0)
other <- 1 - me

for (type in 1:4) {
  data <- list(1:3 + me, c(a = 1.5, b = NA) + me, paste0("from ", me), as.raw(1:2 + me))[[type]]
  blank <- function() list(integer(4), double(4), string(12), raw(4))[[type]]
  buffer <- blank()
  if (me == 1) {
    note(mpi.send(data, type, 0, 5, 0))
  } else {
    note(mpi.probe(mpi.any.source(), mpi.any.tag(), 0, status = 3))
    note(c(mpi.get.sourcetag(3), mpi.get.count(type, 3)))
    note(mpi.recv(buffer, type, 1, 5, 0))
    note(vapply(1:4, mpi.get.count, 0L))
    if (type != 3) note(buffer)
  }
  note(mpi.sendrecv(data, type, other, 1, blank(), type, other, 1, 0))
  if (type < 3) note(list(mpi.sendrecv.replace(data, type, other, 1, other, 1, 0), data))
}

grid <- matrix(0, 1, 2)
if (me == 1) mpi.send(1:2, 2, 0, 5, 0) else note(list(mpi.recv(grid, 2, 1, 5, 0), grid))
if (me == 1) mpi.send(c(1.7, 2), 1, 0, 5, 0) else note(mpi.recv(integer(2), 1, 1, 5, 0))
if (me == 1) mpi.send.Robj(head(iris), 0, 5, 0) else note(mpi.recv.Robj(1, 5, 0))
note(list(mpi.recv(7L, 1, mpi.proc.null(), 1, 0), mpi.get.sourcetag()))
note(mpi.send(1, 2, mpi.proc.null(), 1, 0))

note(mpi.test(0))
note(mpi.wait(0))
note(mpi.get.sourcetag())
note(list(mpi.testany(2), mpi.waitany(2), mpi.testall(2), mpi.testsome(2), mpi.waitsome(2)))
note(mpi.waitall(2))

first <- integer(1)
second <- integer(1)
note(mpi.irecv(first, 1, other, 1, 0, request = 0))
note(mpi.irecv(second, 1, other, 2, 0, request = 1))
note(list(mpi.test(0), mpi.testany(2), mpi.testall(2), mpi.testsome(2)$count))
note(mpi.iprobe(other, 9, 0))
note(mpi.barrier(0))
note(mpi.isend(4L + me, 1, other, 2, 0, request = 5))
note(list(mpi.waitsome(2), mpi.get.sourcetag(0), second))
note(mpi.cancel(0))
note(mpi.wait(0))
note(list(mpi.test.cancelled(0), first))
note(mpi.wait(5))

note(mpi.irecv(first, 1, other, 3, 0, request = 2))
note(mpi.isend.Robj(letters, other, 9, 0, request = 6))
note(mpi.send(8L, 1, other, 3, 0))
note(list(mpi.waitany(3, status = 1), mpi.get.sourcetag(1), first))
note(mpi.recv.Robj(other, 9, 0))
note(mpi.wait(6))
mpi.quit()
