one_id <- c(SLURM_JOB_ID = "41")

test_that("runs with one job id keep out of each other's logs and reports", {
  dir <- dir_with(
    # Slaves that are closed give the folder up, and the logs of a map's are deleted at R's end.
    early.R = script({
      invisible(mpi_map(1, identity))
      mpi.close.Rslaves()
      file.create("closed")
      while (!file.exists("second")) Sys.sleep(0.02)
    }),
    keeping.R = script({
      mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
      try(mpi.barrier(), silent = TRUE)
      file.create("second")
      mpi.quit()
    })
  )
  start <- function(file) {
    folder <- c(one_id, RMPIPP_LOG_DIR = dir)
    start_script(c(sprintf("setwd(%s)", deparse(dir)), file), slots = 2, env = folder)
  }
  early <- start("source('early.R')")
  expect_true(wait_until(function() file.exists(file.path(dir, "closed")), limit = 60))
  expect_identical(dir(dir, "^rmpipp"), character())
  expect_exit(finish_job(start("source('keeping.R')")), 0)
  expect_exit(finish_job(early), 0)
  first <- dir(file.path(dir, "rmpipp-41"), full.names = TRUE)
  expect_identical(basename(first), c("hang-1.json", "hang-1.log", "slave-1.log"))
  before <- tools::md5sum(first)

  later <- finish_job(start(script({
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    mpi.close.Rslaves()
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    mpi.remote.exec(cat("later\n"))
    mpi.barrier()
  })))
  expect_identical(tools::md5sum(dir(file.path(dir, "rmpipp-41"), full.names = TRUE)), before)
  own <- dir(dir, "^rmpipp-41-[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}$")
  expect_identical(dir(file.path(dir, own)), basename(first))
  expect_match(readLines(file.path(dir, own, "slave-1.log")), "later", all = FALSE)
  expect_prints(later, file.path(own, "hang-1.log"))
})

test_that("all ranks of a run find the same folder, beside another run's", {
  dir <- new_job_dir()
  rmpipp:::cpp_claim_run_folder(file.path(dir, "rmpipp-41"))
  expect_in_job(ranks = 3, env = c(one_id, RMPIPP_LOG_DIR = dir), {
    mpi.barrier(0)
    folder <- rmpipp:::cpp_claim_run_folder(rmpipp:::job_directory())
    expect_length(unique(mpi.allgather.Robj(folder, 0)), 1)
    expect_identical(dirname(raised(mpi.recv.Robj(mpi.any.source(), 1, 0))$log), folder)
  })
  expect_length(dir(dir), 2)
  expect_identical(dir(file.path(dir, "rmpipp-41")), character())
})
