# What a large pool takes to start, how much of its time a map uses, and what it costs when idle.
source("measure.R")
source("pools.R")

slaves <- as.integer(setting("slaves"))
wanted <- setting("workloads")

started <- now()
pool <- start_pool(setting("contender"), slaves)
report("start", now() - started)

nap <- function(i) {
  Sys.sleep(0.05)
  i
}
share_of_ideal <- function() {
  x <- seq_len(scaled(2000))
  0.05 * length(x) / slaves / time_once(function() pool$map(x, nap), equals(as.list(x)))
}
if (any(c("first", "later") %in% wanted)) report("first", share_of_ideal(), "")
if ("later" %in% wanted) report("later", stats::median(replicate(3, share_of_ideal())), "")

# Some contenders detach their slaves, so the job's processes are known by their folder.
cores_in_use <- function(seconds) {
  pids <- ps::ps_pids()
  own <- lapply(pids[Sys.readlink(sprintf("/proc/%d/cwd", pids)) %in% getwd()], ps::ps_handle)
  stopifnot(length(own) > slaves)
  used <- function() sum(vapply(own, function(one) sum(ps::ps_cpu_times(one)[1:2]), 0))
  before <- used()
  Sys.sleep(seconds)
  (used() - before) / seconds
}
if ("idle" %in% wanted) {
  Sys.sleep(1)
  report("idle", cores_in_use(max(0.5, 4 * scale)), "")
}
pool$close()
