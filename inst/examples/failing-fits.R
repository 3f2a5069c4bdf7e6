# A simulation grid in which some fits fail: how often does nls() find a decay rate?
#
#   rmpipp run failing-fits.R
library(rmpipp)

grid <- expand.grid(n = c(5, 40), noise = c(0.05, 0.5), replicate = 1:50)
fit_once <- function(n, noise, replicate) {
  time <- seq(0, 3, length.out = n)
  y <- exp(-2 * time) + rnorm(n, sd = noise)
  coef(nls(y ~ a * exp(-rate * time), start = list(a = 1, rate = 1)))[["rate"]]
}

# A fit that fails leaves a "try-error" in its place, and the others go on.
fits <- mpi_pmap(grid, fit_once, .seed = 1, .on_error = "collect")
grid$failed <- vapply(fits, inherits, NA, "try-error")
grid$rate <- unlist(replace(fits, grid$failed, NA))

print(merge(aggregate(failed ~ n + noise, grid, sum), aggregate(rate ~ n + noise, grid, median)))
