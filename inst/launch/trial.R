# The job that mpi_doctor() tries. It prints a line after each step that works.
library(rmpipp)
options(rmpipp.log_dir = tempdir())
step_done <- function(...) cat("done:", ..., "\n", file = stderr())

mpi.spawn.Rslaves(nslaves = as.integer(commandArgs(TRUE)), quiet = TRUE, needlog = FALSE)
step_done("spawn")

# Large enough to leave the path that MPI takes for small messages.
sent <- sqrt(seq_len(2^15))
mpi.bcast.Robj2slave(sent)
returned <- mpi.remote.exec(sent, simplify = FALSE)
stopifnot(vapply(returned, identical, NA, sent))
step_done("message")
mpi.quit()
