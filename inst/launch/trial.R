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

# On one host a slave's R reads large data out of its supervisor, and the master out of both.
probe <- function() {
  supervisor <- ps::ps_ppid()
  host <- Sys.info()[["nodename"]]
  list(host = host, pids = c(Sys.getpid(), supervisor), ok = rmpipp:::cpp_may_read(supervisor))
}
mpi.bcast.Robj2slave(probe)
here <- Sys.info()[["nodename"]]
for (slave in mpi.remote.exec(probe(), simplify = FALSE)) {
  ok <- slave$ok && (slave$host != here || all(vapply(slave$pids, rmpipp:::cpp_may_read, NA)))
  if (!ok) step_done("unreadable", slave$host)
}
# The master's host may have no slave.
child <- processx::process$new("sleep", "600")
if (!rmpipp:::cpp_may_read(child$get_pid())) step_done("unreadable", here)
invisible(child$kill())
step_done("probe")
mpi.quit()
