# The job behind tools/soak.
library(rmpipp)
calls <- as.double(commandArgs(trailingOnly = TRUE))
allowed_growth_mib <- 4

mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)

proc_field <- function(pid, name) {
  status <- readLines(sprintf("/proc/%d/status", pid))
  as.double(gsub("[^0-9]", "", status[startsWith(status, paste0(name, ":"))]))
}
slaves <- mpi_status()$pid
pids <- c(master = Sys.getpid(), slave = slaves, supervisor = sapply(slaves, proc_field, "PPid"))

measure <- function() {
  mpi.remote.exec(is.null(gc()))
  gc()
  rbind(
    mib = sapply(pids, proc_field, "VmRSS") / 1024,
    files = sapply(pids, function(pid) length(dir(sprintf("/proc/%d/fd", pid)))),
    mappings = sapply(pids, function(pid) length(readLines(sprintf("/proc/%d/maps", pid))))
  )
}

# 1000 calls of all the common kinds, each with its answer checked.
work <- function(round) {
  for (i in 1:140) {
    small <- list(round, i, "text")
    mpi.bcast.Robj2slave(small)
    stopifnot(identical(mpi.remote.exec(small, simplify = FALSE)[[2]], small))
    mpi.bcast.cmd(mpi.send.Robj(mpi.allreduce(mpi.comm.rank(), 1), 0, 7))
    stopifnot(mpi.allreduce(0L, 1) == 3, mpi.recv.Robj(1, 7) == 3, mpi.recv.Robj(2, 7) == 3)
    stopifnot(identical(mpi.applyLB(1:3, `-`), list(-1L, -2L, -3L)))
  }
  for (i in 1:5) {
    large <- runif(2^17)
    mpi.bcast.Robj2slave(large)
    stopifnot(identical(mpi.remote.exec(large, simplify = FALSE)[[1]], large))
    failed <- suppressWarnings(mpi.remote.exec(stop("on purpose"), simplify = FALSE))
    stopifnot(inherits(failed[[1]], "try-error"), nrow(mpi_status()) == 2)
  }
}

# The first fifth warms up: R's heap and Open MPI's free lists grow to their working size.
rounds <- ceiling(calls / 5000)
samples <- lapply(1:5, function(fifth) {
  for (round in seq_len(rounds)) work(round)
  cat(sprintf("\nafter %.0f calls\n", fifth * rounds * 1000))
  print(round(measure(), 1))
})

growth <- samples[[5]] - samples[[1]]
flat <- growth["mib", ] < allowed_growth_mib & growth["files", ] <= 0 & growth["mappings", ] < 20
cat(sprintf("\n%d passed, %d failed\n", sum(flat), sum(!flat)))
mpi.close.Rslaves()
if (!all(flat)) stop("these grew: ", toString(names(pids)[!flat]))
mpi.quit()
