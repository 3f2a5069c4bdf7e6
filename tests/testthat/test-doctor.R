test_that("this machine passes every check, in print and as data", {
  job <- run_script(ranks = 0, script({
    saveRDS(mpi_doctor(), "result.rds")
  }))
  result <- readRDS(file.path(job$dir, "result.rds"))
  expect_prints(job, "ok    message", "read directly", "A job can start here.")
  expect_true(result$ok)
  expect_identical(result$flags, character())
  expect_identical(result$checks$check, c(
    "mpirun", "reachable", "same R", "same rmpipp", paste("same", mpi_name), "directory", "launch",
    "spawn", "message", "large data"
  ))
  files <- dir(job$dir, all.files = TRUE, no.. = TRUE)
  expect_setequal(files, c("job.out", "result.rds", "script.R"))
})

test_that("each host's trouble is named, within the time limit", {
  # The agent plays the hosts by editing this host's answers.
  dir <- dir_with(
    hosts = c("mute1", "mute2", "mute3", "locked", "old", "bare", "full"),
    agent = c(
      "#!/bin/sh", "case $1 in",
      "mute*) exec sleep 60 ;;",
      "locked) echo 'Permission denied (publickey).' >&2; exit 255 ;;",
      "old) echo Welcome; sh | sed 's/^R=.*/R=R version 3.6.3/' ;;",
      "bare) sh | sed 's/^rmpipp=.*/rmpipp=/; s/^mpi=.*/mpi=/' ;;",
      "full) sh | sed 's/=writable/=not writable/' ;;", "esac"
    )
  )
  job <- run_rmpipp(
    c("doctor", "--hostfile", "hosts", "--timeout", "12"), dir,
    env = through_agent(file.path(dir, "agent"))
  )
  expect_identical(job$status, 1L)
  expect_lt(job$seconds, 12)
  expect_prints(
    job, "mute[1-3]: no answer in", "locked: Permission denied", "old: R version 3.6.3, but here R",
    "same rmpipp       bare: missing", sprintf("same %-12s bare: missing", mpi_name),
    paste("full:", dir, "is not writable"), "A job cannot start"
  )
})

test_that("a wrong mpirun is named", {
  cases <- if (is_open_mpi) {
    list(
      c("mpirun (Open MPI) 3.1.6", "is of Open MPI 3.1.6, but rmpipp was built with"),
      c("HYDRA build details: Version: 4.0.2", "does not answer as Open MPI's")
    )
  } else {
    list(c("mpiexec (OpenRTE) 4.1.4", "does not answer as MPICH's"))
  }
  for (case in cases) {
    dir <- dir_with(mpirun = c("#!/bin/sh", paste("echo", shQuote(case[[1]]))))
    # Also under its other names.
    file.copy(file.path(dir, mpirun_name), file.path(dir, mpirun_row$programs[-1]))
    withr::with_path(dir, expect_output(result <- mpi_doctor(), case[[2]], fixed = TRUE))
    expect_false(result$ok)
  }
})
