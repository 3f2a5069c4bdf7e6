slurm_dir <- function(...) {
  dir <- dir_with(...)
  file.copy(example("master.R"), dir)
  dir
}

batch_script <- function(...) c("#!/bin/bash", "#SBATCH --nodes=2", "#SBATCH --ntasks=8", ...)

interface <- if (is_open_mpi) "pmix" else "pmi2"
connected <- paste0("--mpi=", interface)
# As with MpiDefault in slurm.conf.
connected_by_default <- c(SLURM_MPI_TYPE = interface)

run_batch <- function(dir, env = NULL) {
  command <- c("sbatch", "--wait", "--output=batch.out", "job.sh")
  job <- finish_job(start_command(command, dir, env), 180)
  list(status = job$status, output = readLines(file.path(dir, "batch.out")))
}

test_that("a batch job spawns on its allocation under mpirun -n 1", {
  job <- run_batch(slurm_dir(job.sh = batch_script("mpirun -n 1 Rscript master.R")))
  expect_exit(job, 0)
  expect_pi(job$output)
  expect_prints(job, "7 slaves are spawned", "node2")
})

test_that("a batch job can use the doctor and the guard", {
  command <- shQuote(rmpipp_command())
  job <- run_batch(slurm_dir(job.sh = batch_script(paste(command, c("doctor", "run master.R")))))
  expect_exit(job, 0)
  expect_prints(job, "Checking node1, node2", "ok    message", "A job can start here.")
  expect_pi(job$output)
})

test_that("rmpipp run takes srun where the MPI has no launcher, as on a Cray", {
  start <- paste(shQuote(rmpipp_command()), "run master.R")
  dir <- slurm_dir(job.sh = batch_script("PATH=$PWD:$PATH", start))
  for (name in mpirun_row$programs) file.symlink("/bin/false", file.path(dir, name))
  job <- run_batch(dir, connected_by_default)
  expect_exit(job, 0)
  expect_prints(job, "7 slaves are spawned", "node2")
  expect_pi(job$output)
  job <- run_batch(dir)
  expect_gt(job$status, 0)
  expect_prints(job, "they are not connected", connected)
})

test_that("mpirun -n 1 ./master.R works in an interactive allocation", {
  # `script` gives srun a terminal.
  shell <- "srun --mpi=none -n 4 --pty bash --norc"
  command <- c("script", "--quiet", "--return", "--command", shell, "typed")
  job <- start_command(command, slurm_dir(), connected_by_default, stdin = "|")
  expect_true(wait_until(function() any(grepl("bash-.*# $", job_output(job))), limit = 60))
  job$process$write_input("mpirun -n 1 ./master.R; exit\n")
  job <- finish_job(job)
  expect_exit(job, 0)
  expect_prints(job, "3 slaves are spawned")
  expect_pi(trimws(job$output))
})

test_that("ranks that srun connects are adopted", {
  command <- c("srun", connected, "--nodes=2", "--ntasks=4", "Rscript", "master.R")
  job <- finish_job(start_command(command, slurm_dir()))
  expect_exit(job, 0)
  expect_prints(job, "3 slaves", "node2")
  expect_pi(job$output)
})

test_that("a lone task of srun spawns if it is not connected, and is else told that it cannot", {
  lone_task <- function(...) {
    command <- c("srun", ..., "-n1", "-c3", "Rscript", "master.R")
    finish_job(start_command(command, slurm_dir(), connected_by_default))
  }
  expect_prints(lone_task(), "under srun MPI cannot spawn", "--mpi=none")
  job <- lone_task("--mpi=none")
  expect_exit(job, 0)
  expect_pi(job$output)
})

test_that("slaves can run MPI programs, and each step of a job keeps its own logs", {
  starts <- c(paste("srun", connected, "-n 5"), "mpirun -n 1")
  dir <- slurm_dir(job.sh = batch_script(paste(starts, "Rscript nested.R")), nested.R = script({
    mpi.spawn.Rslaves(nslaves = 4, quiet = TRUE)
    said <- mpi.remote.exec(simplify = FALSE, {
      code <- "cat(rmpipp::mpi.comm.size(0), fill = TRUE)"
      if (mpi.comm.rank() == 4) system2("Rscript", c("-e", shQuote(code)), stdout = TRUE)
    })
    cat("On", mpi_status()$host[[4]], "its world has", said[[4]], fill = TRUE)
    mpi.close.Rslaves(dellog = FALSE)
    mpi.quit()
  }))
  job <- run_batch(dir)
  expect_exit(job, 0)
  expect_identical(grep("^On ", job$output, value = TRUE), rep("On node2 its world has 1", 2))
  expect_length(Sys.glob(file.path(dir, "rmpipp-*", "slave-4.log")), 2)
})

test_that("srun that does not connect its tasks is explained", {
  job <- finish_job(start_command(c("srun", "--ntasks=3", "Rscript", "master.R"), slurm_dir()))
  expect_gt(job$status, 0)
  expect_prints(job, connected, paste(mpirun_name, "-n 1"))
  expect_false(any(grepl("pi is about", job$output)))
})

test_that("scancel leaves a report of where each rank was", {
  for (start in c("mpirun -n 1 Rscript", paste(shQuote(rmpipp_command()), "run"))) {
    dir <- slurm_dir(job.sh = batch_script(paste(start, "stuck.R")), stuck.R = script({
      mpi.spawn.Rslaves()
      mpi.remote.exec(if (mpi.comm.rank() == 6) Sys.sleep(600 * file.create("stuck")))
    }))
    id <- trimws(processx::run("sbatch", c("--parsable", "job.sh"), wd = dir)$stdout)
    expect_true(wait_until(function() file.exists(file.path(dir, "stuck")), limit = 60))
    Sys.sleep(1)
    processx::run("scancel", id)
    is_over <- function() !nzchar(processx::run("squeue", "--noheader")$stdout)
    expect_true(wait_until(is_over, limit = 60))
    report <- Sys.glob(file.path(dir, paste0("rmpipp-", id), "terminated.log"))
    expect_length(report, 1)
    expect_prints(list(output = unlist(lapply(report, readLines))), "mpi.remote.exec", "node2")
    expect_no_leftovers()
  }
})

test_that("requeue.sh queues a study again at the warning of its time limit, until it is done", {
  dir <- slurm_dir(study.R = gated_study, gate = "")
  words <- c("--parsable", "--nodes=2", "--output=job.out", example("requeue.sh"), "study.R", 5)
  path <- c("current", PATH = paste0(dirname(rmpipp_command()), ":", Sys.getenv("PATH")))
  id <- trimws(processx::run("sbatch", words, wd = dir, env = path)$stdout)
  job <- list(dir = dir)
  expect_at_gate(job, file.path(dir, paste0("checkpoint-", id), "map-0001"))
  processx::run("scancel", c("--batch", "--signal=USR1", id))
  state <- function() trimws(processx::run("squeue", c("--noheader", "--format=%T"))$stdout)
  expect_true(wait_until(function() state() == "PENDING", limit = 60))
  expect_prints(list(output = job_output(job)), "had finished 6 of 12 elements")
  unlink(file.path(dir, "gate"))
  # Slurm would hold a requeued job for two minutes. It can drop one that starts again at once.
  Sys.sleep(2)
  processx::run("scontrol", c("update", paste0("JobId=", id), "StartTime=now"))
  expect_true(wait_until(function() !nzchar(state()), limit = 240))
  expect_study_resumed(dir)
  expect_no_leftovers()
})
