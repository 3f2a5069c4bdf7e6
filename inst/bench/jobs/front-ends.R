# parallel, foreach and future on two slaves: on rmpipp, or on their usual backends.
source("measure.R")
source("pools.R")

ours <- setting("contender") == "rmpipp"
if (ours) {
  library(rmpipp)
  mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
}
cluster <- if (ours) mpi_cluster(2) else tuned_sockets(2)
add_one <- function(i) i + 1L

time_map <- function(count, map) {
  x <- seq_len(count)
  measure(function() map(x), equals(as.list(x + 1L))) / count
}

measure_all(list(
  parallel = function() time_map(500, function(x) parallel::clusterApplyLB(cluster, x, add_one)),
  foreach = function() {
    library(foreach)
    if (ours) registerDoRmpipp() else doParallel::registerDoParallel(cluster)
    time_map(500, function(x) foreach(i = x) %dopar% (i + 1L))
  },
  future = function() {
    backend <- if (ours) mpi_future else future::multisession
    future::plan(backend, workers = 2)
    on.exit(future::plan(future::sequential))
    time_map(20, function(x) future::value(lapply(x, function(i) future::future(i + 1L))))
  }
))
parallel::stopCluster(cluster)
if (ours) mpi.quit()
