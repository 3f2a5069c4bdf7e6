# finish_job() fails if a job hangs or leaves any process behind.

# Slaves that are busy, and have forked, when `victim` is killed.
lose <- function(victim, ranks = 1) {
  job <- start_script(ranks = ranks, script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    parents <- mpi.remote.exec(simplify = FALSE, {
      parallel::mcparallel(Sys.sleep(600))
      scan("/proc/self/stat", "", quiet = TRUE)[[4]]
    })
    saveRDS(list(master = Sys.getpid(), supervisor = as.integer(parents[[2]])), "pids.part")
    file.rename("pids.part", "pids.rds")
    mpi.remote.exec(Sys.sleep(600))
  }))
  pids <- file.path(job$dir, "pids.rds")
  stopifnot(wait_until(function() file.exists(pids), limit = 60))
  tools::pskill(c(readRDS(pids), mpirun = job$process$get_pid())[[victim]], tools::SIGKILL)
  job$process$wait(20000)
  # Ranks take a moment to notice that their launcher has gone.
  wait_until(function() length(job_pids(job)) == 0)
  finish_job(job, limit = 1)
}

test_that("losing the master or a supervisor ends the job and all its processes", {
  expect_true(lose("master")$status != 0)
  expect_true(lose("supervisor")$status != 0)
  expect_true(lose("supervisor", ranks = 3)$status != 0)
  expect_true(lose("mpirun")$status != 0)
})

test_that("so it does without mpirun", {
  expect_true(lose("master", ranks = 0)$status != 0)
  expect_true(lose("supervisor", ranks = 0)$status != 0)
})

test_that("losing an SPMD rank ends the job, and no rank has a partial sum", {
  job <- run_script(ranks = 3, limit = 30, script({
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 2) tools::pskill(Sys.getpid(), tools::SIGKILL)
    total <- mpi.reduce(1, comm = 0)
    cat("returned", total, "\n")
    mpi.quit()
  }))
  expect_true(job$status != 0)
  expect_false(any(startsWith(job$output, "returned")))
})

test_that("under ULFM all survivors of a lost rank return, or all raise", {
  skip_if(open_mpi_major < 5, "Open MPI 4 has no ULFM")
  chaos <- normalizePath(test_path("chaos-spmd.R"))
  for (seed in 1:4) {
    command <- c(launcher(4), "--with-ft", "ulfm", rscript(), chaos, seed)
    job <- finish_job(start_command(command), limit = 60)
    outcomes <- grep("^survivor:", job$output, value = TRUE)
    expect_length(outcomes, 3)
    expect_length(unique(outcomes), 1)
    expect_match(outcomes, "0 wrong, then rmpipp_slave_died, which names the victim")
  }
})
