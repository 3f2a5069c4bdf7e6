# Five ranks: communicators, grids, info objects and constants.
note(list(mpi.any.source(), mpi.any.tag(), mpi.proc.null(), mpi.get.processor.name()))
# Rmpi may leave stray bytes after the spaces.
note(charToRaw(string(3))[1:3])
note(list(mpi.comm.size(0), mpi.comm.size(1), mpi.comm.is.null(0), mpi.comm.is.null(1)))
note(list(mpi.comm.test.inter(0), mpi.comm.set.errhandler(0), mpi.comm.c2f(0)))
note(capture.output(mpi.hostinfo(0)))
note(list(mpi.comm.get.parent(2), mpi.comm.is.null(2)))

note(mpi.realloc.comm(20))
note(mpi.realloc.comm(5))
note(mpi.realloc.request(3000))
note(list(mpi.comm.maxsize(), mpi.request.maxsize(), mpi.status.maxsize()))
note(list(mpi.info.create(1), mpi.info.set(1, "key", "value"), mpi.info.free(1)))

note(mpi.comm.dup(0, 15))
note(list(mpi.comm.rank(15), mpi.allreduce(1, comm = 15)))
note(list(mpi.comm.free(15), mpi.comm.size(15)))

note(list(mpi.dims.create(12, 2), mpi.dims.create(12, 3, c(0, 2, 0)), mpi.dims.create(7, 2)))
note(mpi.cart.create(0, c(2, 1, 2), c(FALSE, TRUE, TRUE)))
note(mpi.comm.size(3))
if (!mpi.comm.is.null(3)) {
  note(list(mpi.cartdim.get(), mpi.cart.get(3, 3), mpi.cart.rank(3, c(1, 4, -1))))
  note(lapply(0:3, mpi.cart.coords, comm = 3, maxdims = 3))
  for (disp in -2:2) note(lapply(1:3, mpi.cart.shift, comm = 3, disp = disp))
  ring <- mpi.cart.shift(3, 1, 1)
  note(mpi.sendrecv(mpi.comm.rank(3), 1, ring[2], 0, -1L, 1, ring[1], 0, 3))
  note(mpi.allgather.Robj(mpi.comm.rank(0), 3))
  note(mpi.comm.disconnect(3))
}
mpi.quit()
