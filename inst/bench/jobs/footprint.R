# What waiting costs in CPU, and what shipping costs in memory.
source("measure.R")
library(rmpipp)

mpi.spawn.Rslaves(nslaves = 8, quiet = TRUE, needlog = FALSE)
on_slaves <- function(code) {
  unlist(eval(bquote(mpi.remote.exec(.(substitute(code)), simplify = FALSE))), use.names = FALSE)
}

# The fields after the command's name, from the state onwards.
stat_of <- function(pid) {
  strsplit(sub(".*\\) ", "", readLines(sprintf("/proc/%d/stat", pid))), " ")[[1]]
}
slaves <- on_slaves(Sys.getpid())
supervisors <- vapply(slaves, function(pid) as.integer(stat_of(pid)[[2]]), 0L)

ticks_a_second <- as.double(system2("getconf", "CLK_TCK", stdout = TRUE))
cpu_seconds <- function(pid) sum(as.double(stat_of(pid)[12:13])) / ticks_a_second

# Percent of a core for each rank while `code` runs. A slave is its R and its supervisor.
cpu_during <- function(code) {
  used <- function() {
    of_slaves <- vapply(slaves, cpu_seconds, 0) + vapply(supervisors, cpu_seconds, 0)
    c(cpu_seconds(Sys.getpid()), of_slaves)
  }
  before <- used()
  started <- now()
  force(code)
  100 * (used() - before) / (now() - started)
}

report("CPU of an idle slave", mean(cpu_during(Sys.sleep(3))[-1]), "%")
mpi.bcast.cmd({
  if (mpi.comm.rank() == 1) Sys.sleep(4)
  mpi.barrier()
})
waiting <- cpu_during(mpi.barrier())
report("CPU of a waiting master", waiting[[1]], "%")
report("CPU of a waiting slave", mean(waiting[-(1:2)]), "%")

# The peak counts shared pages too, so it is an upper bound on private memory.
x <- seq_len(2^25) / 2
invisible(gc())
writeLines("5", "/proc/self/clear_refs")
before <- proc_mib("/proc/self/status", "VmRSS")
mpi.bcast.Robj2slave(x)
stopifnot(on_slaves(sum(x)) == sum(x))
extra <- proc_mib("/proc/self/status", "VmHWM") - before
report("master's extra memory while shipping 256 MiB", extra, "MiB")

# Shared memory is counted for the whole host, since a supervisor need not map what it keeps.
slaves_mib <- function() {
  paths <- sprintf("/proc/%d/status", c(slaves, supervisors))
  proc_mib("/proc/meminfo", "Shmem") + sum(vapply(paths, proc_mib, 0, "RssAnon"))
}
forget_x <- function() {
  mpi.bcast.cmd(rm(x, envir = globalenv()))
  on_slaves(length(gc()))
  Sys.sleep(0.5)
}

forget_x()
x <- matrix(0.5, 2^17, 2^10)
before <- slaves_mib()
mpi.bcast.Robj2slave(x)
stopifnot(on_slaves(c(sum(x), sum(colSums(x)), sum(x %*% rep(1, ncol(x))))) == 2^26)
report("1024 MiB on 8 slaves, after all have read it", slaves_mib() - before, "MiB")
forget_x()
report("left when they have removed it", max(0, slaves_mib() - before), "MiB")

mpi.close.Rslaves()
mpi.quit()
