# A large matrix that every task reads: a permutation test for the strongest of 2,000 markers.
#
#   rmpipp run shared-matrix.R
library(rmpipp)

set.seed(1)
markers <- scale(matrix(rbinom(1000 * 2000, 2, 0.3), 1000))
trait <- drop(scale(0.15 * markers[, 7] + rnorm(1000)))
strongest <- function(y) max(abs(crossprod(markers, y))) / (length(y) - 1)

# `markers` crosses to each host once, and the slaves there share that one copy.
by_chance <- unlist(mpi_map(1:199, function(i) strongest(sample(trait)), .seed = 2))

cat(sprintf(
  "The strongest correlation is %.3f, and by chance 95%% stay below %.3f.\n",
  strongest(trait), quantile(by_chance, 0.95)
))
