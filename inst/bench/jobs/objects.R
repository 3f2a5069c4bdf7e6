# mpi_allreduce() on a list, and mpi.allreduce() on the same numbers.
source("measure.R")
library(rmpipp)

compare <- function(workload, object) {
  numbers <- as.double(unlist(object, use.names = FALSE))
  time <- function(run, label) {
    check <- function(got) all(unlist(got, use.names = FALSE) == mpi.comm.size(0) * numbers)
    slowest <- function(seconds) mpi.allreduce(seconds, 2, "max", 0)
    seconds <- measure(run, check, function() mpi.barrier(0), slowest)
    if (mpi.comm.rank(0) == 0) report(workload, seconds, contender = label)
  }
  time(function() mpi_allreduce(object, "sum", 0), "mpi_allreduce")
  time(function() mpi.allreduce(numbers, 2, "sum", 0), "mpi.allreduce")
}

moments <- function(p) list(n = 1L, sums = runif(p), products = matrix(runif(p^2), p))
set.seed(1)
compare("one number", 1)
compare("moments of 5 variables", moments(5))
compare("moments of 100 variables", moments(100))
compare("moments of 1,000 variables", moments(scaled(1000)))
compare("a matrix of 2^20 doubles", matrix(runif(scaled(2^10) * 2^10), 2^10))
mpi.quit()
