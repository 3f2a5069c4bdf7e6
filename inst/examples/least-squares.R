# A regression whose rows are spread over all ranks, in C++ with Armadillo, checked against lm().
#
#   mpirun -n 1 Rscript least-squares.R
library(rmpipp)

# The master compiles. The slaves load the result from a folder that all hosts can see.
source_file <- system.file("examples", "least-squares.cpp", package = "rmpipp")
build_dir <- tempfile("least-squares-", tmpdir = getwd())
Rcpp::sourceCpp(source_file, cacheDir = build_dir)

mpi.spawn.Rslaves(nslaves = max(2, mpi.universe.size() - 1), quiet = TRUE)
mpi.bcast.Robj2slave(source_file)
mpi.bcast.Robj2slave(build_dir)
# One at a time, since each rewrites the folder's index.
for (slave in seq_len(mpi.comm.size() - 1)) {
  mpi.bcast.Robj2slave(slave)
  mpi.remote.exec({
    if (mpi.comm.rank() == slave) Rcpp::sourceCpp(source_file, cacheDir = build_dir)
    NULL
  })
}

set.seed(1)
n <- 1e5
x <- cbind(1, matrix(rnorm(3 * n), n))
y <- drop(x %*% c(2, -1, 0.5, 3)) + rnorm(n)

shares <- lapply(parallel::splitIndices(n, mpi.comm.size()), function(i) list(x = x[i, ], y = y[i]))
mpi.bcast.cmd(share <- mpi.scatter.Robj())
share <- mpi.scatter.Robj(shares)

mpi.bcast.cmd(fit <- least_squares(share$x, share$y))
fit <- least_squares(share$x, share$y)

reference <- lm(y ~ x - 1)
print(rbind(rmpipp = fit$coefficients, lm = unname(coef(reference))), digits = 10)
stopifnot(
  all.equal(fit$coefficients, unname(coef(reference)), tolerance = 1e-10),
  all.equal(fit$sigma, sigma(reference), tolerance = 1e-10)
)
cat("The fit agrees with lm().\n")

mpi.close.Rslaves()
unlink(build_dir, recursive = TRUE)
mpi.quit()
