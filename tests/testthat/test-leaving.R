# Unsupervised ranks that leave while others still need them.

# Runs the code that its parent sends on communicator 1.
worker <- script({
  mpi.comm.get.parent(2)
  mpi.intercomm.merge(2, Sys.getenv("LOW") == "", 1)
  parent <- if (Sys.getenv("LOW") == "") 0 else mpi.comm.size(1) - 1
  while (!is.null(code <- mpi.recv.Robj(parent, 1, 1))) eval(code)
})

start_workers <- function(count, high = FALSE) {
  mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), "worker.R", count, quiet = TRUE)
  mpi.intercomm.merge(2, high, 1)
}
environment(start_workers) <- globalenv()

with_workers <- function(lines, ...) {
  start <- c("start_workers <- ", deparse(start_workers))
  run_script(c(start, lines), dir = dir_with(worker.R = worker), limit = 30, ...)
}

test_that("every kind of wait for a spawned worker that has left names it", {
  expect_in_job(data = list(worker = worker, start_workers = start_workers), {
    writeLines(worker, "worker.R")
    start_workers(2)
    tell <- function(rank, code) mpi.send.Robj(substitute(code), rank, 1)
    expect_names_it <- function(code, deed = "send") {
      error <- raised(code, "rmpipp_deadlock")
      expect_identical(error$ranks, 2L)
      expect_says(error, "rank 2 has finished", deed)
    }
    # As in MPI, the root of a small broadcast does not wait for the others.
    mpi.bcast(4L, 1)
    for (rank in 1:2) tell(rank, mpi.reduce(mpi.bcast(0L, 1), 1))
    expect_identical(mpi.reduce(0L, 1), 8L)

    tell(2, {
      mpi.send(5, 2, 0, 7)
      quit()
    })
    # A worker that is still at work is worth waiting for.
    tell(1, {
      Sys.sleep(2.5)
      mpi.send(6, 2, 0, 8)
    })
    expect_identical(mpi.recv(0, 2, mpi.any.source(), 8), 6)
    expect_names_it(mpi.recv.Robj(2, 0))
    expect_identical(mpi.recv(0, 2, 2, 7), 5)
    expect_names_it(mpi.probe(mpi.any.source(), mpi.any.tag()), "wait for each other")
    mpi.irecv(0, 2, 1, 0, comm = 2)
    expect_names_it(mpi.wait(0))
    mpi.cancel(0)
    expect_names_it(mpi.send(double(1e6), 2, 2, 0), "will not receive")

    expect_names_it(mpi.allreduce(1), "mpi.allreduce()")

    tell(1, mpi.send(9, 2, 0, 0))
    expect_identical(mpi.recv(0, 2, 1, 0), 9)
    tell(1, NULL)
  })
})

test_that("a parent that leaves is named to its workers, whichever rank it has", {
  job <- with_workers(env = c(LOW = "1"), script({
    start_workers(1, high = TRUE)
  }))
  expect_gt(job$status, 0)
  expect_prints(job, "rank 0 has finished and will not send", "rank 1 of mpi.comm.spawn() on")
})

test_that("a spawned worker's uncaught error ends the job, with or without mpirun", {
  for (ranks in 0:1) {
    job <- with_workers(ranks = ranks, script({
      start_workers(1)
      mpi.send.Robj(quote(stop("bad input")), 1, 1)
      mpi.barrier()
    }))
    # Hydra kills a parent that it has not started.
    if (is_open_mpi || ranks == 1) expect_gt(job$status, 0) else expect_exit(job, -tools::SIGKILL)
    expect_prints(job, "rank 1 of mpi.comm.spawn() on", "has ended with status 1")
  }
})

test_that("a rank that leaves before its first MPI call is named", {
  job <- run_script(ranks = 2, limit = 30, script({
    if (mpi.is.master()) mpi.barrier(0)
  }))
  expect_prints(job, "rank 1 has finished and will not call it")

  expect_in_job({
    mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), c("-e", "library(rmpipp)"), 1, quiet = TRUE)
    expect_says(raised(mpi.intercomm.merge(), "rmpipp_deadlock"), "rank 1 has finished")
    expect_identical(mpi.comm.disconnect(2), 1L)

    writeLines("library(rmpipp)", "short.R")
    mpi.spawn.Rslaves("short.R", nslaves = 1, quiet = TRUE)
    expect_says(raised(mpi.remote.exec(1), "rmpipp_deadlock"), "slave 1 has finished")
  })
})

test_that("ranks that only load the package end without MPI", {
  line <- sprintf('if (Sys.getenv("%s") == "0") library(rmpipp)', mpirun_row$rank[[1]])
  job <- run_script(line, ranks = 2)
  expect_identical(job[c("status", "output")], list(status = 0L, output = character()))
})

test_that("a disconnect that waits for a spawned R says so", {
  job <- expect_in_job({
    child <- "library(rmpipp); mpi.comm.get.parent(2); Sys.sleep(2); mpi.quit()"
    mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), c("-e", child), 1, quiet = TRUE)
    options(rmpipp.report_after = 0.3)
    expect_identical(mpi.comm.disconnect(2), 1L)
  })
  expect_prints(job, "in mpi.comm.disconnect()")
})

test_that("a direct slave that leaves is named, whatever its status", {
  job <- run_script(env = c(RMPIPP_SUPERVISE = "FALSE"), limit = 30, script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    try(mpi.remote.exec(if (mpi.comm.rank() == 2) quit()))
    mpi.remote.exec(quit(status = 3))
  }))
  expect_gt(job$status, 0)
  expect_prints(job, "slave 2 has finished", "rmpipp: slave 1 on", "has ended with status 3")
})
