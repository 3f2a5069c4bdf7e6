# Spawns one slave with `program` in place of the supervisor.
spawn_instead <- function(program, env = NULL) {
  run_script(env = c(env, PROGRAM = program), script({
    launch <- rmpipp:::plan_launch(1L, NULL, TRUE, FALSE)
    rmpipp:::cpp_open_pool(1L, 1L, character(), TRUE, Sys.getenv("PROGRAM"), launch, FALSE)
  }))
}

test_that("a slave with another protocol version or byte order is refused by name", {
  program <- compile(test_path("other-version.c"))
  job <- spawn_instead(program, c(GREETING = "01020304 999"))
  expect_gt(job$status, 0)
  expect_prints(job, "Rank 1 on elsewhere speaks protocol version 999", "the same rmpipp")

  # The real supervisor, as if built from other sources.
  refusal <- grep("speaks protocol version 999", job$output, value = TRUE)[[1]]
  build <- as.double(sub(".* version ([0-9]+):.*", "\\1", refusal))
  bytes <- readBin(supervisor_path(), "raw", file.size(supervisor_path()))
  at <- grepRaw(as.raw(build %/% 256^(0:3) %% 256), bytes, fixed = TRUE, all = TRUE)
  bytes[at] <- xor(bytes[at], as.raw(1))
  other_build <- file.path(new_job_dir(), "supervisor")
  writeBin(bytes, other_build)
  Sys.chmod(other_build, "755")
  job <- spawn_instead(other_build)
  expect_gt(job$status, 0)
  expect_prints(job, paste("on", Sys.info()[["nodename"]], "speaks"), "they run different builds")

  job <- spawn_instead(program, c(GREETING = "04030201 2"))
  expect_prints(job, "Rank 1 on elsewhere has another byte order")
})

test_that("a slave that never starts MPI ends the job at the time limit, with the phase", {
  program <- file.path(dir_with(stuck = c("#!/bin/sh", "exec sleep 100")), "stuck")
  job <- spawn_instead(program, c(RMPIPP_SPAWN_TIMEOUT = "2"))
  expect_gt(job$status, 0)
  expect_prints(job, "has waited 2 s for Open MPI to start 1", "mpi_doctor()")
})

test_that("a host whose direct slaves have started says so while the spawn is stuck", {
  # The second slave never starts MPI.
  daemon <- script({
    if (Sys.getenv("OMPI_COMM_WORLD_RANK") == "1") Sys.sleep(100)
    mpi.comm.get.parent(2)
  })
  job <- start_script(dir = dir_with(daemon.R = daemon), script({
    options(rmpipp.spawn_timeout = 8)
    mpi.spawn.Rslaves("daemon.R", nslaves = 2)
  }))
  job <- finish_job(job)
  expect_gt(job$status, 0)
  expect_prints(job, "has started its slaves (2)", "has waited 8 s", "/slave-*.log")
})

test_that("slaves start after earlier ones have ended, however slow the launcher is", {
  expect_in_job(slots = 3, env = preloading("slow-launcher.c"), {
    for (count in c(1, 2, 2, 2)) {
      mpi.spawn.Rslaves(nslaves = count, quiet = TRUE)
      expect_identical(unlist(on_slaves(mpi.comm.rank())), seq_len(count))
      mpi.close.Rslaves()
      if (count == 2) options(rmpipp.supervise = FALSE)
    }
  })
})

test_that("a master that fails takes the programs that it spawned with it", {
  job <- run_script(script({
    child <- "invisible(rmpipp::mpi.comm.get.parent(2)); Sys.sleep(100)"
    mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), c("-e", child), nslaves = 1)
    quit(status = 7)
  }))
  expect_exit(job, 7)
})

test_that("a lone task that srun has connected is told how to spawn", {
  job <- run_script(ranks = 0, env = c(SLURM_STEP_NUM_TASKS = "1", PMIX_RANK = "0"), script({
    mpi.spawn.Rslaves()
  }))
  expect_prints(job, "under srun MPI cannot spawn", "--mpi=none")
})

test_that("copies that srun does not connect are told so at their first MPI call", {
  job <- run_script(ranks = 0, env = c(SLURM_STEP_NUM_TASKS = "3"), script({
    for (code in expression(mpi.comm.rank(0), mpi.spawn.Rslaves())) {
      tryCatch(eval(code), rmpipp_spawn_error = function(error) cat(error$message, fill = TRUE))
    }
  }))
  expect_length(grep("srun has started 3 copies of R without PMIx", job$output), 2)
  expect_prints(job, "--mpi=pmix", "mpirun -n 1")
})
