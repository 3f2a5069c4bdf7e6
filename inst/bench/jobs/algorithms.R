# "auto" beside each allreduce algorithm. They take turns, so that noise meets all alike.
source("measure.R")
library(rmpipp)

algorithms <- c(
  "auto", "native", "reduce_bcast", "recursive_doubling", "ring", "rabenseifner", "two_level"
)

for (power in c(0, 10, 15, 20)) {
  x <- seq_len(2^power) / 2
  calls <- max(2, 2^(8 - power %/% 3))
  time_one <- function(algorithm) {
    mpi.barrier(0)
    started <- now()
    for (i in seq_len(calls)) total <- mpi.allreduce(x, 2, "sum", 0, algorithm)
    took <- mpi.allreduce(now() - started, 2, "max", 0)
    stopifnot(identical(total, x * mpi.comm.size(0)))
    took / calls
  }
  set.seed(1)
  times <- replicate(16, vapply(sample(algorithms), time_one, 0)[algorithms])[, -1]
  if (mpi.comm.rank(0) == 0) {
    for (algorithm in algorithms) {
      report(sprintf("2^%d doubles", power), median(times[algorithm, ]), contender = algorithm)
    }
  }
}
mpi.quit()
