# Stands in for the package in a recipe, so that the same script gives the serial result.
mpi_map <- function(X, FUN, .seed = 1, .on_error = "stop") {
  kinds <- RNGkind("L'Ecuyer-CMRG")
  on.exit(RNGkind(kinds[[1]]))
  set.seed(.seed)
  stream <- globalenv()$.Random.seed
  lapply(X, function(x) {
    stream <<- parallel::nextRNGStream(stream)
    assign(".Random.seed", stream, globalenv())
    if (.on_error == "collect") try(FUN(x), silent = TRUE) else FUN(x)
  })
}
mpi_pmap <- function(grid, FUN, ...) {
  mpi_map(seq_len(nrow(grid)), function(i) do.call(FUN, as.list(grid[i, ])), ...)
}
mpi_setup <- function(code) invisible(code)
mpi_allreduce <- identity
mpi.comm.rank <- function(comm) 0
mpi.comm.size <- function(comm) 1
mpi.spawn.Rslaves <- mpi.bcast.Robj2slave <- mpi.close.Rslaves <- function(...) invisible()
