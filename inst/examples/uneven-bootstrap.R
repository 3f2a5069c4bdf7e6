# A bootstrap whose work is shared out unevenly, for vignette("profiling", package = "rmpipp").
library(rmpipp)
mpi.spawn.Rslaves(nslaves = 3, quiet = TRUE)

set.seed(1)
incomes <- rlnorm(2e5)
mpi.bcast.Robj2slave(incomes)

resample <- function(times) replicate(times, median(sample(incomes, replace = TRUE)))
mpi.bcast.Robj2slave(resample)
medians <- mpi.apply(c(15, 15, 60), resample)
print(quantile(unlist(medians), c(0.025, 0.975)))

mpi.close.Rslaves()
mpi.quit()
