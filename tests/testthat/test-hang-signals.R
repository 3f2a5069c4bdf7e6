# What schedulers and people do to a job from outside.

await_files <- function(job, ...) {
  expect_true(wait_until(function() all(file.exists(file.path(job$dir, c(...))))))
}

reports_of <- function(job, pattern) Sys.glob(file.path(job$dir, "*", pattern))

test_that("a stopped slave or supervisor is an error after rmpipp.silence", {
  expect_in_job(slaves = 2, {
    pid <- on_slaves(Sys.getpid())[[2]]
    supervisor <- as.integer(strsplit(readLines(sprintf("/proc/%d/stat", pid)), " ")[[1]][[4]])
    expect_silent_slave <- function(pid, state) {
      tools::pskill(pid, tools::SIGSTOP)
      options(rmpipp.silence = 1, rmpipp.timeout = 20, rmpipp.grace = 20)
      error <- raised(mpi.remote.exec(0), "rmpipp_timeout")
      tools::pskill(pid, tools::SIGCONT)
      options(rmpipp.silence = NULL)
      expect_says(error, "slave 2 has been silent")
      expect_identical(error$status$state, c("idle", state))
      expect_slaves_answer()
    }
    expect_silent_slave(pid, "stopped")
    expect_silent_slave(supervisor, "unreachable")
  })
})

test_that("a job that is suspended and resumed as a whole is not silent", {
  job <- start_script(env = c(RMPIPP_SILENCE = "1.5"), script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    mpi.remote.exec({
      Sys.sleep(1)
      file.create("ready")
      while (!file.exists("go")) Sys.sleep(0.05)
    })
    mpi.quit()
  }))
  await_files(job, "ready")
  pids <- job_pids(job)
  tools::pskill(rev(pids), tools::SIGSTOP)
  Sys.sleep(2.5)
  for (pid in pids) {
    tools::pskill(pid, tools::SIGCONT)
    Sys.sleep(0.05)
  }
  file.create(file.path(job$dir, "go"))
  expect_identical(finish_job(job)$status, 0L)
  expect_length(reports_of(job, "hang-*"), 0)
})

terminated_report <- function(lines, ...) {
  job <- start_script(lines, ...)
  await_files(job, "ready")
  tools::pskill(job_pids(job), tools::SIGTERM)
  expect_false(finish_job(job, limit = 20)$status == 0)
  expect_length(reports_of(job, "terminated.log"), 1)
  jsonlite::fromJSON(reports_of(job, "terminated.json"))
}

test_that("SIGTERM leaves a report, and restarts no slave", {
  ranks <- terminated_report(script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    mpi.remote.exec(if (mpi.comm.rank() == 2) {
      Sys.sleep(1)
      file.create("ready")
      Sys.sleep(600)
    })
  }))$ranks
  expect_identical(ranks$state, c("waiting", "idle", "running"))
  expect_identical(ranks$waiting_for[[1]], "2")
  expect_identical(ranks$restarts, c(0L, 0L, 0L))
})

test_that("SIGTERM leaves a report while the master computes", {
  report <- terminated_report(script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    mpi.bcast.cmd(Sys.sleep(600))
    file.create("ready")
    repeat sqrt(2)
  }))
  expect_identical(report$ranks$state, c("running", "idle", "idle"))
  expect_match(report$details, "later command: Sys.sleep(600)", fixed = TRUE)
})

test_that("SIGTERM leaves a report of an SPMD job", {
  ranks <- terminated_report(ranks = 3, script({
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 0) {
      Sys.sleep(1.5)
      file.create("ready")
      Sys.sleep(600)
    }
    mpi.barrier(0)
  }))$ranks
  expect_identical(ranks$state, c("running", "waiting", "waiting"))
})

test_that("Ctrl-C prints the summary, writes no file and frees the slaves", {
  job <- start_command(c(file.path(R.home("bin"), "R"), "--interactive", "--no-save"), stdin = "|")
  job$process$write_input(paste0(script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    mpi.remote.exec(file.create("ready") && Sys.sleep(600))
  }), "\n"))
  await_files(job, "ready")
  job$process$interrupt()
  expect_true(wait_until(function() any(grepl("^ranks 1-2 +running", job_output(job)))))
  job$process$write_input("cat('sum', sum(mpi.remote.exec(mpi.comm.rank())), '\\n'); mpi.quit()\n")
  expect_match(finish_job(job, limit = 30)$output, "sum 3", all = FALSE)
  expect_length(reports_of(job, "*.json"), 0)
})
