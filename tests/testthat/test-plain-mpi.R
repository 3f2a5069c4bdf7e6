plain_mpi <- c(RMPIPP_CHECK = "FALSE")

test_that("collectives work in plain MPI", {
  expect_in_job(ranks = 3, env = plain_mpi, {
    rank <- mpi.comm.rank(0)
    mpi.barrier(0)
    expect_says(raised(slave.hostinfo(0)), "plain MPI", "mpi.hostinfo()")
    expect_identical(mpi.bcast(c(1.5, 2) * rank, 2, 2, 0), c(3, 4))
    expect_identical(mpi.allgather(rank, 1, integer(3), 0), 0:2)
    expect_identical(mpi.allgatherv(seq_len(rank), 1, integer(3), 0:2, 0), c(1L, 1L, 2L))
    expect_identical(mpi.scatter(1:6, 1, integer(2), 1, 0), 2L * rank + 1:2)
    shares <- list(1, c(2, 3), c(4, 5, 6))
    own <- shares[[rank + 1]]
    expect_identical(mpi.scatterv(unlist(shares), 1:3, 2, double(rank + 1), 0, 0), own)
    expect_identical(mpi.allreduce(c(rank, 2), 2, "sum", 0), c(3, 6))
    expect_identical(mpi.allreduce(c(rank, -rank) / 2, 2, "maxloc", 0), c(1, 2, 0, 0))
    expect_identical(mpi.allreduce(c(rank, -rank), 1, "minloc", 0), c(0L, 0L, -2L, 2L))

    at_root <- list(
      mpi.gather(as.raw(rank), 4, raw(3), 1, 0), mpi.gatherv(own, 2, double(6), 1:3, 1, 0),
      mpi.reduce(rank + 1L, 1, "prod", 1, 0)
    )
    if (rank == 1) expect_identical(at_root, list(as.raw(0:2), unlist(shares), 6L))
  })
})

test_that("a plain message that does not fit stays unread, and receives match in order", {
  expect_in_job(ranks = 2, env = plain_mpi, {
    if (mpi.comm.rank(0) == 0) {
      mpi.send(1:5, 1, 1, 7, 0)
      mpi.send.Robj(iris, 1, 8, 0)
      mpi.barrier(0)
      for (value in c(1, 2)) mpi.send(value, 2, 1, 9, 0)
    } else {
      expect_says(raised(mpi.recv(integer(2), 1, 0, 7, 0)), "5 elements", "room for 2")
      expect_says(raised(mpi.recv(double(9), 2, 0, 7, 0)), "20 bytes")
      expect_identical(mpi.recv(integer(5), 1, mpi.any.source(), mpi.any.tag(), 0), 1:5)
      expect_identical(mpi.recv.Robj(0, 8, 0), iris)

      first <- double(1)
      mpi.irecv(first, 2, 0, 9, 0, request = 0)
      mpi.barrier(0)
      expect_identical(mpi.recv(double(1), 2, 0, 9, 0), 2)
      mpi.wait(0)
      expect_identical(first, 1)
    }
  })
})

test_that("a plain collective ends the process at a timeout above report_after, with its line", {
  limits <- c(RMPIPP_REPORT_AFTER = "0.4", RMPIPP_TIMEOUT = "1.5")
  job <- run_script(ranks = 2, env = c(plain_mpi, limits), limit = 60, c(
    "library(rmpipp)",
    "if (mpi.comm.rank(0) == 1) Sys.sleep(600)",
    "mpi.allreduce(1, comm = 0)"
  ))
  expect_gt(job$status, 0)
  expect_match(job$output, "waited 0.4 s in mpi.allreduce\\(\\), at script.R:3", all = FALSE)
  expect_match(job$output, "waited 1.5 s in mpi.allreduce\\(\\), at script.R:3", all = FALSE)
  expect_prints(job, "so the job ends here")
})
