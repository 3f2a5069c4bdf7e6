routes <- list(
  `read in place` = NULL,
  `streamed in small chunks` = c(RMPIPP_SHORTCUTS = "0", RMPIPP_CHUNK_SIZE = "70001")
)
for (route in names(routes)) {
  test_that(paste("large data is right when it is", route), {
    expect_in_job(slaves = 2, env = routes[[route]], {
      x <- list(runif(3e6), as.list(1:1e3), sample(letters, 1e5, TRUE))
      mpi.bcast.Robj2slave(x)
      expect_true(identical(on_slaves(x), list(x, x)))

      # The slave moves on and overwrites its result while the master is not listening.
      mpi.bcast.cmd(y <- rep(1, 4e6))
      fetch <- rmpipp:::pool_submit(1, 1L, "get", "y", "fetch")
      mpi.bcast.cmd(y[] <- 2)
      Sys.sleep(0.5)
      expect_true(identical(rmpipp:::pool_await(1, fetch, "fetch")[[1]]$value, rep(1, 4e6)))
    })
  })
}

test_that("a slave that dies before its large result is fetched has died, and no more", {
  expect_in_job(slaves = 1, {
    pid <- mpi_status()$pid
    fetch <- rmpipp:::pool_submit(1, 1L, "numeric", 4e6, "fetch")
    Sys.sleep(1)
    tools::pskill(pid, tools::SIGKILL)
    Sys.sleep(0.3)
    expect_identical(rmpipp:::pool_await(1, fetch, "fetch")[[1]]$outcome, "died")
    # No condition has told of it yet.
    raised(on_slaves(1), "rmpipp_slave_died")
    expect_slaves_answer()
  })
})

# A busy machine can only lower these counts. A rank that polls wakes a hundred times a second.
test_that("ranks of one host sleep while they wait, until a message wakes them", {
  for (mode in slave_modes) {
    expect_in_job(slaves = 2, mode = mode, {
      wakes <- function(pids) {
        status <- unlist(lapply(sprintf("/proc/%d/status", pids), readLines))
        as.double(gsub("[^0-9]", "", grep("^voluntary_ctxt_switches", status, value = TRUE)))
      }
      wake_rate <- function(pids, code) {
        before <- wakes(pids)
        seconds <- system.time(code, gcFirst = FALSE)[["elapsed"]]
        max(wakes(pids) - before) / seconds
      }
      slaves <- mpi_status()$pid
      parent_of <- function(pid) ps::ps_ppid(ps::ps_handle(pid))
      supervisors <- Filter(
        function(pid) startsWith(ps::ps_name(ps::ps_handle(pid)), "rmpipp"),
        vapply(slaves, parent_of, 0L)
      )
      invisible(on_slaves(mpi.barrier(0)))
      expect_lt(wake_rate(c(slaves, supervisors), Sys.sleep(1)), 40)
      expect_lt(wake_rate(c(Sys.getpid(), supervisors), on_slaves(Sys.sleep(1))), 60)
    })
  }
})
