# What a checkpoint costs a map, and how soon a finished one gives its results.
source("measure.R")
library(rmpipp)
mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE, needlog = FALSE)

is_on <- setting("label") == "on"
new_folder <- function() if (is_on) tempfile() else FALSE

busy <- function(i) {
  until <- unclass(Sys.time()) + 0.001
  while (unclass(Sys.time()) < until) NULL
  i + 1L
}
step <- function(i) i + 1L

measure_all(list(
  saving = function() {
    x <- seq_len(scaled(1000))
    map <- function() mpi_map(x, busy, .checkpoint = new_folder())
    measure(map, equals(as.list(x + 1L))) / length(x)
  },
  resuming = function() {
    x <- seq_len(scaled(1e6))
    folder <- new_folder()
    map <- function() mpi_map(x, step, .checkpoint = folder)
    if (is_on) map()
    time_once(map, equals(as.list(x + 1L)))
  }
))
mpi.quit()
