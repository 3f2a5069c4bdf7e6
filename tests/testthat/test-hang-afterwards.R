# Timeouts, cancelled work, and closing.

for (mode in c("supervised", "adopted")) {
  test_that(paste("a timeout cancels the call, and", mode, "slaves go on"), {
    expect_in_job(slaves = 2, mode = mode, {
      spin_forever <- function() repeat sqrt(2)
      fit_model <- function() spin_forever()
      mpi.bcast.Robj2slave(spin_forever)
      mpi.bcast.Robj2slave(fit_model)
      pids <- on_slaves(Sys.getpid())
      timed_out <- function(code) {
        options(rmpipp.timeout = 0.7)
        on.exit(options(rmpipp.timeout = 20))
        raised(code, "rmpipp_timeout")
      }

      error <- timed_out(mpi.remote.exec(if (mpi.comm.rank() == 2) {
        cat("fitting\n")
        fit_model()
      }))
      expect_identical(error$ranks, 2L)
      expect_says(error, "fit_model() > spin_forever()")
      expect_match(readLines(error$log), "| fitting", fixed = TRUE, all = FALSE)
      expect_identical(on_slaves(Sys.getpid()), pids)

      timed_out(mpi.remote.exec(tryCatch(Sys.sleep(600), interrupt = function(condition) "late")))
      expect_identical(on_slaves("fresh"), list("fresh", "fresh"))

      # A stopped command's receive does not take a later one's message.
      fetch <- function(got = 0) {
        mpi.irecv(got, 2, 0, 7)
        mpi.wait(0)
        got
      }
      mpi.bcast.Robj2slave(fetch)
      raised(on_slaves(fetch()), "rmpipp_deadlock")
      expect_slaves_answer()
      for (rank in 1:2) mpi.send(rank / 2, 2, rank, 7)
      expect_identical(on_slaves(fetch()), list(0.5, 1))

      options(rmpipp.grace = 0.5)
      mpi.bcast.cmd(made_here <- TRUE)
      expect_warning(
        {
          timed_out(mpi.remote.exec(if (mpi.comm.rank() == 1) suspendInterrupts(spin_forever())))
          kept <- on_slaves(c(exists("fit_model"), exists("made_here")))
        },
        "slave 1 ignored the interrupt.*is lost"
      )
      expect_identical(kept, list(c(TRUE, FALSE), c(TRUE, TRUE)))
      expect_identical(mpi_status()$restarts, c(1L, 0L))
    })
  })
}

test_that("a direct slave's late reply is dropped", {
  expect_in_job(slaves = 1, mode = "direct", {
    options(rmpipp.timeout = 0.5)
    raised(mpi.remote.exec(while (!file.exists("go")) Sys.sleep(0.05)), "rmpipp_timeout")
    options(rmpipp.timeout = 20)
    file.create("go")
    expect_identical(on_slaves("fresh"), list("fresh"))
  })
})

test_that("closing lets commands finish, but is a wait like any other", {
  expect_in_job(slaves = 2, {
    mpi.bcast.cmd({
      Sys.sleep(0.8)
      file.create(paste0("done-", mpi.comm.rank()))
    })
    mpi.close.Rslaves()
    expect_true(all(file.exists("done-1", "done-2")))

    expect_close_raises <- function(command, class, timeout) {
      mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
      pids <- unlist(on_slaves(Sys.getpid()))
      eval(bquote(mpi.bcast.cmd(.(command))))
      options(rmpipp.timeout = timeout)
      raised(mpi.close.Rslaves(), class)
      options(rmpipp.timeout = NULL)
      expect_equal(mpi.comm.size(1), 0)
      expect_false(any(dir.exists(file.path("/proc", pids))))
    }
    expect_close_raises(quote(mpi.recv.Robj(0, 1)), "rmpipp_deadlock", 20)
    expect_close_raises(quote(Sys.sleep(600)), "rmpipp_timeout", 0.5)
  })
})

test_that("a slave that is slow to exit is no deadlock", {
  expect_in_job(slaves = 1, {
    mpi.bcast.cmd(reg.finalizer(globalenv(), function(env) Sys.sleep(1), onexit = TRUE))
    mpi.close.Rslaves()
    expect_length(Sys.glob("*/hang-*"), 0)
  })
})

for (mode in slave_modes) {
  test_that(paste("an uncaught error in the master ends busy", mode, "slaves"), {
    job <- run_script(
      script({
        mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
        mpi.bcast.cmd(Sys.sleep(600))
        stop("bad input")
      }),
      ranks = if (mode == "adopted") 3 else 1,
      env = c(RMPIPP_SUPERVISE = as.character(mode != "direct")), limit = 30
    )
    expect_gt(job$status, 0)
    expect_match(job$output, "bad input", all = FALSE)
  })
}

test_that("mpi.quit() raises a verdict too, and the job ends", {
  job <- run_script(limit = 30, script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    mpi.bcast.cmd(mpi.barrier())
    mpi.quit()
  }))
  expect_gt(job$status, 0)
  expect_match(job$output, "can never finish", all = FALSE)
})
