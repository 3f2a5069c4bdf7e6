# A master and two slaves, as old scripts use them.
note(mpi.comm.size(1))
mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
note(list(mpi.comm.size(), mpi.comm.rank(), mpi.comm.is.null(2), mpi.is.master()))
note(is.loaded("mpi_initialize"))
note(mpi.remote.exec(c(.comm, mpi.comm.rank(.comm), mpi.comm.size(0))))
note(mpi.remote.exec(seq_len, 3))

note(mpi.parReplicate(3, 7))
note(mpi.parSapply(c(a = 1, b = 4), sqrt))

pieces <- list(a = 1:2, b = "two")
note(mpi.scatter.Robj2slave(pieces))
note(mpi.remote.exec(pieces, simplify = FALSE))
mpi.bcast.cmd(assign, x = "offset", value = 100, envir = globalenv())

# All tasks go out before the slaves are told to receive any.
for (task in 1:6) mpi.send.Robj(task, task %% 2 + 1, 1)
mpi.bcast.cmd(for (k in 1:3) mpi.send.Robj(mpi.recv.Robj(0, 1) + offset, 0, 2))
note(sort(replicate(6, mpi.recv.Robj(mpi.any.source(), mpi.any.tag()))))

mpi.bcast.cmd(mpi.reduce(mpi.bcast(integer(1), 1) * mpi.comm.rank(), 1))
note(mpi.bcast(7L, 1))
note(mpi.reduce(0L, 1))
note(mpi.close.Rslaves())
note(mpi.comm.size(1))
mpi.quit()
