run_standing_by <- function(lines, ..., flags = NULL) {
  dir <- dir_with(master.R = lines, hosts = "localhost:4")
  run_rmpipp(c("run", "--hostfile", "hosts", "--spawn", "no", flags, "master.R"), dir, ...)
}

test_that("ranks that stand by look like spawned slaves, and the script runs once", {
  job <- run_standing_by(env = preloading("no-spawn.c"), script({
    cat("once\n")
    stopifnot(mpi.comm.size(0) == 1, mpi.universe.size() == 4, mpi.is.master())
    stopifnot(mpi.allreduce(2, comm = 0) == 2)
    for (count in 2:3) {
      mpi.spawn.Rslaves(nslaves = count, quiet = TRUE)
      stopifnot(mpi.comm.size(0) == 1, mpi.comm.size(1) == count + 1)
      stopifnot(unlist(mpi.remote.exec(mpi.comm.size(0))) == count)
      stopifnot(!unlist(mpi.remote.exec(exists("left"))))
      mpi.bcast.cmd(left <- 1)
      mpi.close.Rslaves()
    }
    pids <- unlist(mpi_map(1:30, function(i) {
      Sys.sleep(0.05)
      Sys.getpid()
    }))
    cat("slaves:", length(unique(pids)), fill = TRUE)
  }))
  expect_identical(job[c("status", "output")], list(status = 0L, output = c("once", "slaves: 3")))
})

test_that("their R restarts, and a hang is found", {
  job <- run_standing_by(script({
    mpi.spawn.Rslaves(quiet = TRUE)
    dies_once <- function(i) if (i == 2 && dir.create("died")) quit(status = 3) else i
    stopifnot(identical(suppressWarnings(mpi_map(1:4, dies_once)), as.list(1:4)))
    mpi.bcast(1, 2)
  }))
  expect_exit(job, 1)
  expect_prints(job, "mpi.bcast() can never finish", "at master.R:5")
})

test_that("what they cannot be is spawned beside them", {
  job <- run_standing_by(script({
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    options(rmpipp.supervise = FALSE)
    mpi.spawn.Rslaves(nslaves = 2, comm = 4, quiet = TRUE)
    cat(unlist(mpi.remote.exec(mpi.comm.rank(), comm = 4)), mpi.comm.size(1), fill = TRUE)
  }))
  expect_identical(job[c("status", "output")], list(status = 0L, output = "1 2 2"))
})

test_that("they end with a script that never starts MPI, which keeps its status", {
  for (lines in list("cat('plain\\n')", c("library(rmpipp)", "cat('plain\\n')"))) {
    job <- run_standing_by(lines)
    expect_identical(job[c("status", "output")], list(status = 0L, output = "plain"))
  }
  for (first in c("", "library(rmpipp)")) {
    job <- run_standing_by(c(first, "quit(status = 6)"), flags = c("--restarts", "1"))
    expect_exit(job, 6)
    expect_false(any(grepl("Starting it again|still ran", job$output)))
  }
})

test_that("a spawn is avoided only where it may fail", {
  row <- function(spawns) list(spawns = spawns)
  two <- data.frame(host = c("a", "b"))
  expect_false(prefers_standby(row("always"), two))
  expect_true(prefers_standby(row("on one host"), two))
  expect_false(prefers_standby(row("on one host"), two[1, , drop = FALSE]))
  expect_true(prefers_standby(row("never"), NULL))
})
