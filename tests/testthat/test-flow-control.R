test_that("a receiver holds no more than its budget, unless the job would be stuck", {
  expect_in_job(slaves = 2, env = c(RMPIPP_BUFFER = "2e6"), {
    peak_mb <- function(pid) {
      status <- readLines(sprintf("/proc/%d/status", pid))
      as.double(gsub("\\D", "", grep("^VmHWM", status, value = TRUE))) / 1024
    }

    # Slave 1 has 60 MB in small messages and 60 MB in large ones. The master waits for slave 2.
    sizes <- rep(c(5e3, 25e4), c(3000, 60))
    mpi.bcast.Robj2slave(sizes)
    before <- peak_mb(Sys.getpid())
    mpi.bcast.cmd(if (mpi.comm.rank() == 1) {
      for (k in seq_along(sizes)) mpi.isend(rep(k, sizes[[k]]), 1, 0, 1, request = k - 1)
      mpi.send(0L, 1, 2, 0)
      mpi.waitall(length(sizes))
    } else {
      mpi.recv(0L, 1, 1, 0)
      Sys.sleep(0.5)
      mpi.send(0L, 1, 0, 0)
    })
    mpi.recv(0L, 1, 2, 0)
    expect_lt(peak_mb(Sys.getpid()) - before, 25)
    lasts <- vapply(sizes, function(size) mpi.recv(integer(size), 1, 1, 1)[[size]], 0L)
    expect_identical(lasts, seq_along(sizes))

    # Commands and shipments for a busy slave wait at the master, and not in its supervisor.
    supervisor <- on_slaves(as.integer(scan("/proc/self/stat", "", quiet = TRUE)[[4]]))[[2]]
    before <- peak_mb(supervisor)
    mpi.bcast.cmd(count <- function(x) total <<- total + length(x))
    for (by in c("command", "shipment")) {
      mpi.bcast.cmd(total <- 0)
      mpi.bcast.cmd({
        Sys.sleep(0.5)
        file.create("awake")
      })
      for (k in 1:60) {
        piece <- rep(k, 25e4)
        if (by == "command") mpi.bcast.cmd(count, piece) else mpi.bcast.Robj2slave(piece)
        if (by == "shipment") mpi.bcast.cmd(count(piece))
      }
      expect_true(file.exists("awake"))
      expect_identical(on_slaves(total), list(15e6, 15e6))
      unlink("awake")
    }
    expect_lt(peak_mb(supervisor) - before, 25)

    # Only the budget keeps these sends from their receives.
    for (k in 1:3) mpi.send.Robj(rep(k, 1e6), 1, k)
    got <- on_slaves(if (mpi.comm.rank() == 1) sapply(3:1, function(k) mpi.recv.Robj(0, k)[[1]]))
    expect_identical(got, list(3:1, NULL))

    options(rmpipp.buffer = "1 GB")
    expect_says(raised(on_slaves(1)), "rmpipp.buffer must be a positive number of bytes")
    options(rmpipp.buffer = 1)
    expect_slaves_answer()
  })
})

test_that("the budget is a positive number of bytes", {
  withr::local_envvar(RMPIPP_BUFFER = NA)
  expect_identical(option("buffer"), 128 * 2^20)
  withr::local_envvar(RMPIPP_BUFFER = " 5e6 ")
  expect_identical(option("buffer"), 5e6)
  withr::with_options(list(rmpipp.buffer = Inf), expect_identical(option("buffer"), Inf))

  for (value in list(0, -1, NA, NaN, "1e6", TRUE, c(1, 2), factor(5))) {
    withr::with_options(
      list(rmpipp.buffer = value),
      expect_error(option("buffer"), "rmpipp.buffer must be .* of bytes", class = "rmpipp_error")
    )
  }
  for (text in c("128MB", "1,000", "0", "-1")) {
    withr::local_envvar(RMPIPP_BUFFER = text)
    expect_error(option("buffer"), paste0(text, "\", but must be .* bytes"), class = "rmpipp_error")
  }
})

test_that("a loop that polls for what lies behind a held message ends, whatever else it finds", {
  expect_in_job(slaves = 2, {
    options(rmpipp.buffer = 1e6)
    mpi.bcast.cmd({
      mpi.send.Robj(runif(8e4), 0, 1)
      mpi.send.Robj("done", 0, 2)
    })
    while (!all(vapply(1:2, mpi.iprobe, NA, tag = 2))) Sys.sleep(0.01)
    for (slave in 1:2) {
      expect_identical(mpi.recv.Robj(slave, 2), "done")
      expect_length(mpi.recv.Robj(slave, 1), 8e4)
    }

    mpi.bcast.cmd(if (mpi.comm.rank() == 1) {
      mpi.send.Robj(runif(1e6), 0, 1)
      mpi.send.Robj("done", 0, 2)
    } else {
      while (!mpi.iprobe(0, 4)) {
        mpi.send.Robj("alive", 0, 3)
        Sys.sleep(0.05)
      }
    })
    while (!mpi.iprobe(1, 2)) mpi.recv.Robj(2, 3)
    mpi.send.Robj("stop", 2, 4)
    expect_length(mpi.recv.Robj(1, 1), 1e6)
  })
})
