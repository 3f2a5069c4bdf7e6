test_that("polls and the making of a communicator raise a slave's death", {
  expect_in_job(slaves = 2, env = c(RMPIPP_TIMEOUT = "30"), {
    kill_slave_2 <- function() {
      mpi.bcast.cmd(if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), tools::SIGKILL))
    }
    expect_death <- function(code) {
      expect_identical(raised(code, "rmpipp_slave_died")$ranks, 2L)
      suppressWarnings(expect_slaves_answer())
    }

    polls <- list(
      function() mpi.test(0), function() mpi.testall(1), function() mpi.testany(1)$flag,
      function() mpi.testsome(1)$count > 0, function() mpi.iprobe(2, 45)
    )
    for (i in seq_along(polls)) {
      if (i < 5) mpi.irecv(double(1), 2, 2, 45, request = 0)
      expect_false(polls[[i]]())
      kill_slave_2()
      expect_death(for (turn in 1:3000) if (!polls[[i]]()) Sys.sleep(0.01))
    }

    # Slave 2 dies before the call, and then inside it.
    kill_slave_2()
    mpi.bcast.cmd(mpi.cart.create(1, 3, TRUE))
    expect_death(mpi.cart.create(1, 3, TRUE))

    pid <- mpi_status()$pid[[2]]
    mpi.bcast.cmd(mpi.comm.dup(1, 4))
    while (!identical(mpi_status()$call[[2]], "mpi.comm.dup")) Sys.sleep(0.02)
    tools::pskill(pid, tools::SIGKILL)
    while (dir.exists(file.path("/proc", pid))) Sys.sleep(0.02)
    expect_death({
      mpi.comm.dup(1, 4)
      on_slaves(1)
    })
  })
})

test_that("a slave that looks for news between the steps of its work outlives another's death", {
  expect_in_job(slaves = 2, {
    mpi.bcast.cmd(if (mpi.comm.rank() == 2) {
      tools::pskill(Sys.getpid(), tools::SIGKILL)
    } else {
      for (step in 1:15) if (!mpi.iprobe(mpi.any.source(), 9)) Sys.sleep(0.1)
      mpi.send.Robj(step, 0, 1)
    })
    expect_identical(mpi.recv.Robj(1, 1), 15L)
  })
})
