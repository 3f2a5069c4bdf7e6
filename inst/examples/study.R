# A simulation study: how often does a 95% t interval cover the mean of skewed data?
library(rmpipp)

grid <- expand.grid(n = c(5, 20, 80), sdlog = c(0.5, 1), block = 1:20)
coverage <- function(n, sdlog, block) {
  truth <- exp(sdlog^2 / 2)
  mean(replicate(5000, {
    interval <- t.test(rlnorm(n, sdlog = sdlog))$conf.int
    interval[[1]] < truth && truth < interval[[2]]
  }))
}

grid$coverage <- unlist(mpi_pmap(grid, coverage, .seed = 1, .checkpoint = "study"))
print(round(xtabs(coverage ~ n + sdlog, grid) / 20, 3))
mpi.quit()
