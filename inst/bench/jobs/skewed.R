# Maps whose task times are lognormal: half take under 1.6 ms, and the slowest about 0.3 s. The
# tasks sleep, so the slaves need no cores of their own.
source("measure.R")
source("pools.R")

slaves <- as.integer(setting("slaves"))
pool <- start_pool(setting("contender"), slaves)

sorted <- stats::qlnorm(stats::ppoints(scaled(200 * slaves)), sdlog = 1.5)
sorted <- 0.005 * sorted / mean(sorted)
set.seed(1)
shuffled <- sample(sorted)

rest <- function(seconds) {
  Sys.sleep(seconds)
  seconds
}
time_map <- function(map, x) {
  for (warming in 1:2) map(double(4 * slaves), rest)
  time_once(function() map(x, rest), equals(as.list(x)))
}

measure_all(list(
  shuffled = function() time_map(pool$map, shuffled),
  shuffled_chunks = function() time_map(pool$chunk, shuffled),
  sorted = function() time_map(pool$map, sorted),
  sorted_chunks = function() time_map(pool$chunk, sorted)
))
pool$close()
