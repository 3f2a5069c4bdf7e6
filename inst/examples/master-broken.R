#!/usr/bin/env Rscript
# master.R with a classic mistake: the master alone calls a collective. The job stops at that line
# and says what to write instead.
#
#   mpirun -n 1 ./master-broken.R
library(rmpipp)

mpi.spawn.Rslaves(nslaves = max(1, mpi.universe.size() - 1))

draws <- 1e6
count_hits <- function() sum(runif(draws)^2 + runif(draws)^2 <= 1)

mpi.bcast(draws, 1)
mpi.bcast.Robj2slave(count_hits)
hits <- unlist(mpi.remote.exec(count_hits()))
cat(sprintf("pi is about %.4f\n", 4 * mean(hits) / draws))

mpi.close.Rslaves()
mpi.quit()
