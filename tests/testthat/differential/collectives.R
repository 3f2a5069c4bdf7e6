# Three ranks: the collectives.
me <- mpi.comm.rank(0)

for (type in c(1, 2, 4)) {
  as_type <- list(as.integer, as.double, NULL, as.raw)[[type]]
  data <- as_type(1:2 + 10 * me)
  buffer <- as_type(c(me, me))
  note(list(mpi.bcast(buffer, type, 1, 0), buffer))
  buffer <- as_type(rep(9, 7))
  note(list(mpi.gather(data, type, buffer, 2, 0), buffer))
  note(list(mpi.allgather(data, type, buffer, 0), buffer))
  note(mpi.gatherv(data[seq_len(me)], type, as_type(rep(9, 4)), 0:2, 0, 0))
  note(mpi.allgatherv(data[seq_len(me)], type, as_type(rep(9, 4)), 0:2, 0))
  buffer <- as_type(c(9, 9))
  note(list(mpi.scatter(as_type(1:7), type, buffer, 1, 0), buffer))
  note(mpi.scatterv(as_type(1:6), 3:1, type, as_type(rep(9, 4)), 0, 0))
}

note(mpi.bcast(if (me == 0) "hello" else string(9), 3, 0, 0))
note(mpi.bcast(matrix(me + 1.5, 1, 2), 1, 0, 0))
note(mpi.allgather(paste0("r", me), 3, string(20), 0))

for (op in c("sum", "prod", "max", "min", "maxloc", "minloc")) {
  note(mpi.allreduce(c(a = me + 0.5, b = 2, c = -me), 2, op, 0))
  note(mpi.allreduce(c(me, 2L, -me), 1, op, 0))
  total <- mpi.reduce(matrix(me + 1, 1, 2), 2, op, 1, 0)
  note(if (me == 1) total else length(total))
}

shared <- mpi.bcast.Robj(list(me, quote(f(x))), 2, 0)
if (me != 2) note(shared)
for (object in list(me, c(a = me, b = 1), list(me), "a", NULL, seq_len(me), diag(2), list(1, 2))) {
  note(mpi.allgather.Robj(object, 0))
  gathered <- list(mpi.gather.Robj(object, 0, 0), mpi.gather.Robj(object, 0, 0, simplify = FALSE))
  if (me == 0) note(gathered)
}
note(mpi.scatter.Robj(list(a = 1, b = "x", c = 1:3), 0, 0))
note(mpi.scatter.Robj(5:7, 1, 0))
mpi.quit()
