# Jobs that look stuck and are not.

for (mode in slave_modes) {
  test_that(paste("slow", mode, "slaves are reported and left alone"), {
    expect_in_job(slaves = 3, mode = mode, {
      options(rmpipp.report_after = 0.4)
      mpi.bcast.cmd({
        if (mpi.comm.rank() == 2) Sys.sleep(1.2)
        mpi.reduce(1)
      })
      expect_identical(mpi.reduce(0), 3)

      # Nothing may interrupt the slave, nor cut its sleep short, nor use its random numbers.
      compute <- function() {
        set.seed(1)
        slept <- system.time(Sys.sleep(0.7))[["elapsed"]]
        until <- Sys.time() + 0.7
        while (Sys.time() < until) NULL
        c(slept >= 0.69, runif(1))
      }
      mpi.bcast.Robj2slave(compute)
      results <- on_slaves(if (mpi.comm.rank() == 1) {
        value <- tryCatch(compute(), condition = function(condition) "disturbed")
        for (to in 2:3) mpi.send.Robj(value, to, 1)
        value
      } else {
        mpi.recv.Robj(1, 1)
      })
      set.seed(1)
      expect_identical(results, rep(list(c(1, runif(1))), 3))
      expect_setequal(basename(Sys.glob(c("*/slow*", "*/hang*"))), c("slow.log", "slow.json"))
      expect_match(readLines(Sys.glob("*/slow.log")), "has waited .* for slave 1", all = FALSE)

      # Slaves that wait for a master that computes neither report nor raise.
      unlink(Sys.glob("*/slow*"))
      options(rmpipp.silence = 0.3)
      mpi.bcast.cmd(got <- mpi.recv.Robj(0, 1))
      Sys.sleep(1.2)
      expect_length(Sys.glob("*/slow*"), 0)
      options(rmpipp.silence = NULL)
      for (to in 1:3) mpi.send.Robj(to, to, 1)
      expect_identical(on_slaves(got), list(1L, 2L, 3L))
    })
  })
}

test_that("a large transfer is no deadlock", {
  expect_in_job(slaves = 2, {
    sums <- on_slaves(if (mpi.comm.rank() == 1) {
      for (i in 1:4) mpi.send.Robj(rep(1, 2^24), 2, 1)
      mpi.recv.Robj(2, 1)
    } else {
      total <- sum(vapply(1:4, function(i) sum(mpi.recv.Robj(1, 1)), 0))
      mpi.send.Robj(total, 1, 1)
      total
    })
    expect_identical(sums, list(2^26, 2^26))
  })
})

test_that("a ring of 16 ranks, in which all but one always wait, is no deadlock", {
  ring <- quote(function(comm, first) {
    me <- mpi.comm.rank(comm)
    last <- mpi.comm.size(comm) - 1
    after <- if (me == last) first else me + 1
    before <- if (me == first) last else me - 1
    token <- 0
    for (lap in 1:6) {
      if (me == first) mpi.send.Robj(token, after, 1, comm)
      token <- mpi.recv.Robj(before, 1, comm) + 1
      Sys.sleep(if (lap %% 3 == 0) 0.05 else 0)
      if (me != first) mpi.send.Robj(token, after, 1, comm)
    }
    token
  })
  expect_in_job(ranks = 16, data = list(ring = ring), {
    token <- eval(ring)(0, 0)
    expect_identical(mpi.allreduce(token, op = "max", comm = 0), 96)
  })
  expect_in_job(slaves = 15, data = list(ring = ring), {
    mpi.bcast.Robj2slave(ring)
    expect_identical(on_slaves(eval(ring)(1, 1))[[1]], 90)
  })
})
