# Verdicts between a master and its slaves. The time limit turns a miss into a failure.

for (mode in slave_modes) {
  test_that(paste("deadlocks are raised, and the", mode, "slaves stay usable"), {
    expect_in_job(slaves = 3, mode = mode, {
      options(rmpipp.timeout = 20)
      expect_deadlock <- function(code, ranks, ...) {
        error <- raised(code, "rmpipp_deadlock")
        expect_identical(error$ranks, as.integer(ranks))
        expect_says(error, ...)
        expect_true(all(file.exists(error$log, sub("log$", "json", error$log))))
        expect_slaves_answer()
        invisible(error)
      }

      draws <- 25000
      error <- expect_deadlock(mpi.bcast(draws, 1), 1:3, "mpi.bcast.Robj2slave(draws)")
      expect_identical(error$status$state, rep("idle", 3))
      expect_deadlock(mpi.recv.Robj(2, 5), 2, "slave 2 is idle")
      expect_deadlock(mpi.recv.Robj(mpi.any.source(), mpi.any.tag()), 1:3, "slaves 1-3 are idle")
      expect_deadlock(mpi.probe(1, 5), 1, "mpi.probe()")

      mpi.irecv(integer(1), 1, 3, 6, request = 0)
      expect_deadlock(mpi.wait(0), 3, "mpi.wait()")
      mpi.cancel(0)

      mpi.bcast.cmd(if (mpi.comm.rank() == 1) mpi.send.Robj("kept", 0, 4))
      expect_deadlock(mpi.recv.Robj(1, 5), 1, "unread message from slave 1 with tag 4")
      expect_identical(mpi.recv.Robj(1, 4), "kept")
      mpi.bcast.cmd(if (mpi.comm.rank() == 2) mpi.send.Robj("astray", 0, 8, comm = 0))
      expect_deadlock(mpi.recv.Robj(2, 8), 2, "tag 8 to slave 1, on another communicator")

      expect_deadlock(
        mpi.remote.exec(mpi.recv.Robj(mpi.comm.rank() %% 3 + 1, 1)),
        1:3, "slaves 1-3 wait for each other"
      )
      expect_deadlock(
        mpi.remote.exec(if (mpi.comm.rank() == 1) mpi.recv.Robj(2, 1)),
        1, "slave 1 waits for slave 2, which is idle"
      )
      expect_deadlock(mpi.remote.exec(mpi.barrier()), 1:3, "is a collective")

      mpi.bcast.cmd(try(mpi.barrier(), silent = TRUE))
      expect_deadlock(mpi.recv.Robj(1, 1), 1, "Slave 1 waits in mpi.barrier()")
      mpi.bcast.cmd(mpi.reduce(1))
      expect_identical(mpi.reduce(0), 3)
    })
  })

  test_that(paste("mismatches and errors of", mode, "slaves reach the master"), {
    expect_in_job(slaves = 3, mode = mode, {
      options(rmpipp.timeout = 20)
      expect_mismatch <- function(usual, odd, ...) {
        code <- bquote(if (mpi.comm.rank() == 2) .(substitute(odd)) else .(substitute(usual)))
        eval(bquote(mpi.bcast.cmd(outcome <- tryCatch(.(code), error = identity))))
        error <- raised(usual, "rmpipp_mismatch")
        expect_identical(error$ranks, 2L)
        expect_says(error, ...)
        expect_true(file.exists(error$log))
        for (theirs in on_slaves(outcome)) {
          expect_identical(class(theirs), class(error))
          expect_says(theirs, ...)
        }
      }
      expect_mismatch(mpi.reduce(1), mpi.reduce(1, op = "max"), "Slave 2 has reduction max")
      expect_mismatch(mpi.reduce(1), mpi.reduce(1, dest = 1), "Slave 2 has root 1")
      expect_mismatch(mpi.reduce(1), mpi.reduce(1L, type = 1), "Slave 2 has type integer")
      expect_mismatch(mpi.reduce(1), mpi.reduce(c(1, 2)), "Slave 2 has count 2")
      expect_mismatch(mpi.reduce(1), mpi.barrier(), "Slave 2 calls mpi.barrier()")

      report <- function() mpi.send.Robj(never_shipped, 0, 5)
      mpi.bcast.Robj2slave(report)
      mpi.bcast.cmd(if (mpi.comm.rank() == 2) report())
      error <- raised(mpi.recv.Robj(mpi.any.source(), 5), "rmpipp_slave_error")
      expect_identical(error$ranks, 2L)
      expect_says(error, "never_shipped", "Traceback: report()")
      expect_slaves_answer()

      error <- raised(
        mpi.remote.exec(if (mpi.comm.rank() == 1) stop("no data") else mpi.recv.Robj(1, 1)),
        "rmpipp_slave_error"
      )
      expect_says(error, "no data")

      mpi.bcast.cmd(stop("unheard"))
      expect_warning(mpi.remote.exec(0), "slaves 1-3.*unheard")
      expect_s3_class(raised(mpi.recv.Robj(1, 1)), "rmpipp_deadlock")
    })
  })
}

test_that("slaves that deadlock are found while another works", {
  expect_in_job(slaves = 3, {
    options(rmpipp.timeout = 20)
    error <- raised(mpi.remote.exec({
      me <- mpi.comm.rank()
      if (me < 3) mpi.recv.Robj(3 - me, 1) else Sys.sleep(600)
    }), "rmpipp_deadlock")
    expect_identical(error$ranks, 1:2)
    expect_identical(error$status$waiting_for, c("2", "1", ""))
    expect_slaves_answer()
  })
})

test_that("the message and the report name the lines of the script", {
  job <- run_script(c(
    "library(rmpipp)",
    "mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)",
    "swap <- function() {",
    "  mpi.recv.Robj(3 - mpi.comm.rank(), 1)",
    "}",
    "mpi.bcast.Rfun2slave()",
    "mpi.remote.exec(swap())"
  ))
  expect_gt(job$status, 0)
  expect_match(job$output, "at script.R:7  mpi.remote.exec(swap())", fixed = TRUE, all = FALSE)
  expect_match(job$output, "Slave 1 waits .* at script.R:4", all = FALSE)

  report <- jsonlite::read_json(Sys.glob(file.path(job$dir, "*", "hang-1.json")))
  expect_identical(report$verdict, "deadlock")
  expect_identical(vapply(report$ranks, `[[`, "", "site"), paste0("script.R:", c(7, 4, 4)))
  slave <- report$ranks[[2]]
  expect_identical(slave$stack[[1]], "swap()")
  expect_true(slave$pid > 0 && slave$rss > 0 && nzchar(slave$host) && file.exists(slave$log))
  expect_gt(length(report$ranks[[1]]$operations), 0)
})

test_that("a report that cannot be saved goes to standard error", {
  job <- run_script(script({
    file.create("taken")
    options(rmpipp.log_dir = "taken/logs")
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE, needlog = FALSE)
    mpi.barrier()
  }))
  expect_match(job$output, "cannot write to .*taken/logs", all = FALSE)
  expect_match(job$output, "^rank 1: idle", all = FALSE)
})
