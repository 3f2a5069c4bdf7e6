# Verdicts in a job without a master.

test_that("every stuck rank raises, and the communicator works afterwards", {
  expect_in_job(ranks = 4, {
    options(rmpipp.timeout = 20)
    me <- mpi.comm.rank(0)
    expect_all_go_on <- function() expect_identical(mpi.allreduce(1, comm = 0), 4)

    error <- raised(mpi.recv.Robj((me + 1) %% 4, 1, comm = 0), "rmpipp_deadlock")
    expect_identical(error$ranks, (me + 1L) %% 4L)
    expect_says(error, "ranks 0-3 wait for each other")
    expect_identical(error$status$rank, 0:3)
    expect_true(file.exists(error$log))
    expect_all_go_on()

    raised(mpi.recv.Robj(mpi.any.source(), 1, comm = 0), "rmpipp_deadlock")
    expect_all_go_on()

    crossed <- function() if (me == 2) mpi.recv.Robj(0, 1, comm = 0) else mpi.barrier(0)
    expect_says(raised(crossed(), "rmpipp_deadlock"), "is a collective")
    expect_all_go_on()

    op <- if (me == 3) "min" else "sum"
    error <- raised(mpi.allreduce(1, op = op, comm = 0), "rmpipp_mismatch")
    expect_identical(error$ranks, 3L)
    error <- raised(mpi.bcast(1, 2, rank = me %/% 2, comm = 0), "rmpipp_mismatch")
    expect_identical(error$ranks, 0:3)
    expect_says(error, "Ranks 0-1 have root 0", "Ranks 2-3 have root 1")
    expect_all_go_on()

    # Ranks 0 and 3 compute until the others have had their verdict.
    if (me %in% c(0, 3)) while (!file.exists("judged")) Sys.sleep(0.05)
    if (me %in% 1:2) {
      raised(mpi.recv.Robj(3 - me, 1, comm = 0), "rmpipp_deadlock")
      file.create("judged")
    }
    expect_all_go_on()

    crossed_late <- function() if (me == 1) mpi.recv.Robj(2, 1, comm = 0) else mpi.barrier(0)
    # Rank 0 hears of the old collective and of the next one only when both are there.
    if (me %in% c(0, 3)) while (length(Sys.glob("raised-*")) < 2) Sys.sleep(0.05)
    if (me %in% 1:2) {
      raised(crossed_late(), "rmpipp_deadlock")
      file.create(paste0("raised-", me))
    } else {
      raised(mpi.barrier(0), "rmpipp_deadlock")
    }
    expect_all_go_on()

    if (me == 1) expect_says(raised(mpi.recv.Robj(0, 1, comm = 0)), "rank 0 has finished")
  })
})

test_that("a rank that computes is slow, not silent", {
  expect_in_job(ranks = 2, {
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 0) {
      while (!file.exists("timed-out")) Sys.sleep(0.05)
      mpi.send.Robj("late", 1, 1, comm = 0)
    } else {
      options(rmpipp.silence = 0.2, rmpipp.report_after = 0.5, rmpipp.timeout = 2)
      error <- raised(mpi.recv.Robj(0, 1, comm = 0), "rmpipp_timeout")
      expect_says(error, "timed out", "Rank 0 is busy outside rmpipp")
      expect_true(file.exists(file.path(dirname(error$log), "slow.log")))
      options(rmpipp.timeout = 20)
      file.create("timed-out")
      expect_identical(mpi.recv.Robj(0, 1, comm = 0), "late")
    }
  })
})

test_that("a long wait is reported though lower ranks have only short ones", {
  expect_in_job(ranks = 3, {
    me <- mpi.comm.rank(0)
    mpi.barrier(0)
    if (me == 2) {
      options(rmpipp.report_after = 1)
      expect_identical(mpi.recv.Robj(1, 1, comm = 0), "late")
      expect_length(Sys.glob("rmpipp-*"), 1)
    }
    if (me == 0) while (mpi.recv.Robj(1, 1, comm = 0) != "late") NULL
    if (me == 1) {
      while (length(Sys.glob("*/slow.log")) == 0) {
        Sys.sleep(0.5)
        mpi.send.Robj("soon", 0, 1, comm = 0)
      }
      for (to in c(0, 2)) mpi.send.Robj("late", to, 1, comm = 0)
    }
  })
})

test_that("an uncaught error in one rank ends the job", {
  job <- run_script(ranks = 3, limit = 30, script({
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 1) stop("bad input")
    if (mpi.comm.rank(0) == 2) Sys.sleep(600)
    mpi.barrier(0)
  }))
  expect_gt(job$status, 0)
  expect_prints(job, "bad input", "rmpipp: rank 1 on", "has ended with status 1")
})

test_that("a timeout holds from the next call on, also in a quick run of messages", {
  expect_in_job(ranks = 2, {
    if (mpi.comm.rank(0) == 0) {
      wait_in_vain <- compiler::cmpfun(function() {
        for (i in 1:100) mpi.send(1L, 1, mpi.proc.null(), 0, 0)
        options(rmpipp.timeout = 0.2)
        mpi.recv(0L, 1, 1, 0, 0)
      })
      expect_says(raised(wait_in_vain(), "rmpipp_timeout"), "after 0.2 s")
      options(rmpipp.timeout = NULL)
      file.create("timed-out")
    }
    while (!file.exists("timed-out")) Sys.sleep(0.02)
    mpi.barrier(0)
  })
})
