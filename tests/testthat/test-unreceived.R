test_that("a large message that no rank receives is named, and the job ends cleanly", {
  # Without the shortcuts, MPI itself has the data under way.
  job <- run_script(ranks = 3, env = c(RMPIPP_SHORTCUTS = "0"), script({
    # One message comes before its communicator is freed, and one after.
    mpi.comm.dup(0, 3)
    if (mpi.comm.rank(0) == 0) mpi.isend.Robj(raw(1e6), 1, 44, 3, request = 2)
    if (mpi.comm.rank(0) == 1) mpi.probe(0, 44, 3)
    if (mpi.comm.rank(0) != 0) mpi.comm.free(3)
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 0) {
      mpi.isend.Robj(raw(1e6), 2, 45, 3, request = 3)
      Sys.sleep(0.3)
      mpi.isend.Robj(raw(2e7), 2, 41, 0)
      mpi.isend.Robj(raw(2e8), 1, 42, 0, request = 1)
      mpi.send(1L, 1, 1, 43, 0)
    }
    mpi.quit()
  }))
  expect_exit(job, 0)
  expect_match(job$output, "Rank 2 has not received .* tag 41 from rank 0", all = FALSE)
  expect_match(job$output, "Rank 1 has not received .* tag 42 from rank 0", all = FALSE)
  expect_prints(job, "tag 44 from rank 0", "tag 45 from rank 0")
  expect_no_match(job$output, "tag 43")
})

test_that("between a master and its slaves that is a warning of the close", {
  expect_in_job({
    for (supervise in c(TRUE, FALSE)) {
      options(rmpipp.supervise = supervise)
      mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
      mpi.isend.Robj(raw(1e6), 1, 41, request = supervise + 0)
      on_slaves(mpi.isend.Robj(raw(1e6), 0, 42))
      said <- character()
      withCallingHandlers(mpi.close.Rslaves(), rmpipp_warning = function(warning) {
        said <<- c(said, conditionMessage(warning))
        invokeRestart("muffleWarning")
      })
      expect_length(said, 2)
      expect_match(said, "Slave 1 has not received .* tag 41 from the master", all = FALSE)
      expect_match(said, "The master has not received .* tag 42 from slave 1", all = FALSE)
    }
  })
})
