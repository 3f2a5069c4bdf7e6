other_host <- compile_preload(test_path("pmpi", "other-host.c"))

expect_aligned <- function(profile) {
  testthat::expect_identical(profile$ranks$host[[2]], "ahead")
  testthat::expect_lt(abs(profile$processes$clock_offset[[2]] - 3600), 1)
  testthat::expect_lt(max(profile$events$start), 60)
}

test_that("a C program's ranks are aligned, though it has no barrier", {
  withr::local_envvar(LD_PRELOAD = other_host)
  dir <- new_job_dir()
  program <- compile(system.file("examples", "midpoint-pi.c", package = "rmpipp"))
  finish_job(start_command(c(launcher(2), program, "10"), env = profile_environment(dir)))
  expect_aligned(mpi_read_profile(dir))
})

test_that("slaves and SPMD ranks are aligned, in a block and in a whole job", {
  jobs <- list(
    script({
      mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
      saveRDS(mpi_profile(mpi.bcast.cmd(NULL)), "block.rds")
    }),
    script({
      block <- mpi_profile(mpi.bcast(1, 2, comm = 0))
      if (mpi.comm.rank(0) == 0) saveRDS(block, "block.rds")
    })
  )
  for (ranks in 1:2) {
    settings <- c(LD_PRELOAD = other_host, RMPIPP_PROFILE = "profile")
    job <- run_script(c(jobs[[ranks]], "mpi.quit()"), ranks, env = settings)
    expect_aligned(readRDS(file.path(job$dir, "block.rds")))
    expect_aligned(mpi_read_profile(file.path(job$dir, "profile")))
  }
})
