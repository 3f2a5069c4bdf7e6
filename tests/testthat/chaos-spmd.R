# Kills one SPMD rank at a random moment of a collective. All survivors must print the same line.
#
#   mpirun --with-ft ulfm -n 4 Rscript chaos-spmd.R SEED
library(rmpipp)

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "collectives-under-test.R"))
seed <- as.integer(commandArgs(TRUE)[[1]])
set.seed(seed)
invisible(mpi.comm.dup(0, 1))
victim <- seed %% mpi.comm.size()
name <- rev(names(collectives))[[(seed - 1) %% length(collectives) + 1]]
size <- sample(c(1, 2^17), 1)
root <- sample(mpi.comm.size(), 1) - 1
delay <- runif(1, 0, 0.3)

# The first turns are slow, and would draw most kills.
invisible(repeat_collective(name, size, root, turns = 3))
if (mpi.comm.rank() == victim) {
  system(sprintf("(sleep %.3f; kill -KILL %d) >/dev/null 2>&1", delay, Sys.getpid()), wait = FALSE)
}
outcome <- repeat_collective(name, size, root)
blamed <- tryCatch(mpi.barrier(), rmpipp_slave_died = function(error) error$ranks)
cat(sprintf(
  "survivor: %d turns of %s, %d wrong, then %s, which names %s\n", outcome$turns, name,
  outcome$wrong, outcome$ending, if (isTRUE(blamed == victim)) "the victim" else toString(blamed)
))
mpi.quit()
