# Each contender's way to start slaves, as a list of the same functions:
#   empty()            the quickest remote call; gives 0L
#   evaluate(code)     the value of `code` on the first slave, after all have run it
#   ship(x)            assigns `x` on all slaves
#   balance(x, f)      lapply(), with the load balanced
#   map(x, f)          lapply() by the contender's own choice of load-balanced map
#   chunk(x, f)        lapply() in one fixed chunk a slave, or as few as the contender allows
#   close()            ends the slaves
# All slaves have connected when it returns. clustermq has only maps.

mpi_pool <- function(package, slaves, ...) {
  library(package, character.only = TRUE)
  mpi.spawn.Rslaves(nslaves = slaves, quiet = TRUE, needlog = FALSE, ...)
  list(
    empty = function() mpi.remote.exec(0L, simplify = FALSE)[[1]],
    evaluate = function(code) eval(bquote(mpi.remote.exec(.(code), simplify = FALSE)))[[1]],
    ship = function(x) mpi.bcast.Robj2slave(x),
    balance = mpi.applyLB,
    map = if (package == "rmpipp") mpi_map else mpi.applyLB,
    chunk = function(x, f) mpi.parLapply(x, f, job.num = max(2, slaves)),
    close = function() {
      mpi.close.Rslaves()
      mpi.quit()
    }
  )
}

tuned_sockets <- function(slaves) {
  options(socketOptions = "no-delay")
  parallel::makePSOCKcluster(
    slaves,
    useXDR = FALSE, rscript_args = c("-e", shQuote("options(socketOptions = 'no-delay')"))
  )
}

socket_pool <- function(slaves) {
  cluster <- tuned_sockets(slaves)
  balance <- function(x, f) parallel::clusterApplyLB(cluster, x, f)
  list(
    empty = function() parallel::clusterCall(cluster, invisible, 0L)[[1]],
    evaluate = function(code) parallel::clusterCall(cluster, eval, code, globalenv())[[1]],
    ship = function(x) parallel::clusterExport(cluster, "x", environment()),
    balance = balance,
    map = balance,
    chunk = function(x, f) parallel::parLapply(cluster, x, f),
    close = function() parallel::stopCluster(cluster)
  )
}

mirai_pool <- function(slaves) {
  library(mirai)
  # The dispatcher balances the load, and only costs time with one daemon.
  daemons(slaves, dispatcher = slaves > 1, cleanup = FALSE)
  balance <- function(x, f) mirai_map(x, f)[]
  list(
    empty = function() mirai(0L)[],
    evaluate = function(code) mirai(eval(code, globalenv()), .args = list(code = code))[],
    ship = function(x) everywhere(invisible(), x = x)[],
    balance = balance,
    map = balance,
    chunk = function(x, f) {
      chunks <- lapply(parallel::splitIndices(length(x), slaves), function(index) x[index])
      do.call(c, mirai_map(chunks, lapply, .args = list(FUN = f))[])
    },
    close = function() daemons(0)
  )
}

clustermq_pool <- function(slaves) {
  options(clustermq.scheduler = "multiprocess", clustermq.host = "127.0.0.1")
  workers <- clustermq::workers(slaves, reuse = TRUE)
  while (workers$workers_running < slaves) {
    workers$recv()
    workers$send_wait()
  }
  balance <- function(x, f, ...) clustermq::Q(f, x, workers = workers, verbose = FALSE, ...)
  list(
    balance = balance,
    map = balance,
    chunk = function(x, f) balance(x, f, chunk_size = ceiling(length(x) / slaves)),
    close = function() workers$cleanup()
  )
}

start_pool <- function(contender, slaves) {
  switch(contender,
    rmpipp = mpi_pool("rmpipp", slaves),
    Rmpi = mpi_pool("Rmpi", slaves),
    `blocking Rmpi` = mpi_pool("Rmpi", slaves, nonblock = FALSE),
    clustermq = clustermq_pool(slaves),
    sockets = socket_pool(slaves),
    mirai = mirai_pool(slaves)
  )
}
