# Spawns one slave with `program` in place of the supervisor.
spawn_instead <- function(program, env = NULL) {
  run_script(env = c(env, PROGRAM = program), script({
    launch <- rmpipp:::plan_launch(1L, NULL, TRUE, FALSE)
    rmpipp:::cpp_open_pool(1L, 1L, character(), TRUE, Sys.getenv("PROGRAM"), launch)
  }))
}

test_that("a slave with another protocol version or byte order is refused by name", {
  program <- compile(test_path("other-version.c"))
  job <- spawn_instead(program, c(GREETING = "01020304 999"))
  expect_gt(job$status, 0)
  expect_prints(job, "Rank 1 on elsewhere speaks protocol version 999", "the same rmpipp")
  job <- spawn_instead(program, c(GREETING = "04030201 1"))
  expect_prints(job, "Rank 1 on elsewhere has another byte order")
})

test_that("a slave that never starts MPI ends the job at the time limit, with the phase", {
  program <- file.path(dir_with(stuck = c("#!/bin/sh", "exec sleep 100")), "stuck")
  job <- spawn_instead(program, c(RMPIPP_SPAWN_TIMEOUT = "2"))
  expect_gt(job$status, 0)
  expect_prints(job, "has waited 2 s for Open MPI to start 1", "mpi_doctor()")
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
