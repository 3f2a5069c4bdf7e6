#!/usr/bin/env Rscript
# Every slave says who and where it is.
#
#   mpirun -n 1 ./hello.R
library(rmpipp)

mpi.spawn.Rslaves(nslaves = max(2, mpi.universe.size() - 1), quiet = TRUE)

greetings <- mpi.remote.exec(sprintf(
  "Hello from rank %d of %d on %s", mpi.comm.rank(), mpi.comm.size(), mpi.get.processor.name()
))
writeLines(unlist(greetings))

mpi.close.Rslaves()
mpi.quit()
