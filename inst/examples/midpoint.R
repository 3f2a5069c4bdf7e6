#!/usr/bin/env Rscript
# Computes pi as the integral of 4 / (1 + x^2) from 0 to 1, with a broadcast, a kernel in C++ on
# every rank, and a reduction.
#
#   mpirun -n 1 ./midpoint.R
library(rmpipp)

# The master compiles, into a folder that all hosts can see, and the slaves load the result.
kernel <- system.file("examples", "midpoint.cpp", package = "rmpipp")
cache <- tempfile("midpoint-", tmpdir = getwd())
Rcpp::sourceCpp(kernel, cacheDir = cache)

mpi.spawn.Rslaves(nslaves = max(2, mpi.universe.size() - 1), quiet = TRUE)
load_kernel <- function(turn, file, cache) {
  if (mpi.comm.rank() == turn) Rcpp::sourceCpp(file, cacheDir = cache)
  NULL
}
mpi.bcast.Robj2slave(load_kernel)
# One at a time, because sourceCpp() rewrites the folder's index.
for (turn in seq_len(mpi.comm.size() - 1)) mpi.remote.exec(load_kernel, turn, kernel, cache)

# Every rank runs this. The master's number of intervals replaces the others'.
integrate_together <- function(intervals = 0L) {
  intervals <- mpi.bcast(intervals, type = 1)
  mpi.reduce(midpoint_share(intervals, mpi.comm.rank(), mpi.comm.size()), type = 2, op = "sum")
}
mpi.bcast.Robj2slave(integrate_together)
mpi.bcast.cmd(integrate_together())
estimate <- integrate_together(10000L)
cat(sprintf("pi is about %.14f, with an error of %.1e\n", estimate, estimate - pi))

mpi.close.Rslaves()
unlink(cache, recursive = TRUE)
mpi.quit()
