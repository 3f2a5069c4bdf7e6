start_study <- function(dir, slaves = 2, env = c(RMPIPP_CHECKPOINT = "saved")) {
  start_command(c(launcher(), rscript(), "study.R", slaves), dir, env)
}

test_that("a study outlives SIGUSR1, SIGTERM and SIGKILL, and resumes on other slaves", {
  dir <- dir_with(study.R = gated_study, gate = "")
  held_up <- function() length(readLines(Sys.glob(file.path(dir, "begun-*"))))
  ended_by <- function(signal, target = function(job) job$process$get_pid()) {
    before <- if (file.exists(file.path(dir, "master"))) held_up() else 6
    job <- start_study(dir)
    expect_at_gate(job)
    expect_true(wait_until(function() held_up() > before, limit = 60))
    tools::pskill(target(job), signal)
    job <- finish_job(job)
    expect_gt(job$status, 0)
    job
  }

  warned <- ended_by(tools::SIGUSR1)
  expect_prints(warned, "The job got SIGUSR1", "had finished 6 of 12 elements", "saved/map-0001")
  expect_no_match(warned$output, "died|killed")

  ended_by(tools::SIGTERM)
  report <- Sys.glob(file.path(dir, "rmpipp-*", "terminated.log"))
  expect_prints(list(output = readLines(report)), "had finished 6 of 12 elements")

  ended_by(tools::SIGKILL, master_of)
  unlink(file.path(dir, "gate"))
  expect_exit(finish_job(start_study(dir, slaves = 3)), 0)
  expect_study_resumed(dir)
})

test_that("the time limit is an error with the results, after which all slaves still work", {
  for (mode in c("supervised", "direct")) {
    expect_in_job(slaves = 2, mode = mode, {
      pids <- unlist(on_slaves(Sys.getpid()))
      supervisors <- if (!isFALSE(getOption("rmpipp.supervise"))) {
        unlist(on_slaves(ps::ps_ppid()))
      }
      for (name in c("SIGUSR1", "SIGUSR2")) {
        warn_all <- function(value, index) {
          signal <- getExportedValue("tools", name)
          if (index == 3) tools::pskill(c(Sys.getpid(), pids, supervisors), signal)
          value
        }
        slow <- function(i) {
          Sys.sleep(0.05)
          -i
        }
        error <- raised(mpi_map(1:400, slow, .on_result = warn_all), "rmpipp_time_limit")
        expect_identical(error$signal, name)
        expect_true(error$finished[[3]] && !all(error$finished))
        expect_identical(unlist(error$results), -which(error$finished))
        expect_says(error, "It has no checkpoint")
        expect_identical(unlist(on_slaves(Sys.getpid())), pids)
      }
    })
  }
})

test_that("--restarts starts a job again that has lost its master or a supervisor", {
  dir <- dir_with(study.R = gated_study, gate = "", hosts = "localhost:3")
  words <- c("run", "--hostfile", "hosts", "--restarts", "2", "study.R")
  job <- start_rmpipp(words, dir, env = c(RMPIPP_CHECKPOINT = "saved"))
  expect_at_gate(job)
  # Each start leaves its two slaves at the gate.
  have_begun <- function(count) {
    function() length(readLines(Sys.glob(file.path(dir, "begun-*")))) == count
  }
  expect_true(wait_until(have_begun(8), limit = 60))
  tools::pskill(master_of(job), tools::SIGKILL)
  supervisors <- function() {
    name_of <- function(pid) tryCatch(ps::ps_name(ps::ps_handle(pid)), error = function(e) "")
    Filter(function(pid) startsWith(name_of(pid), "rmpipp-superv"), job_pids(job))
  }
  expect_true(wait_until(have_begun(10), limit = 60))
  is_rank <- function(pid) !"--reaper" %in% ps::ps_cmdline(ps::ps_handle(pid))
  tools::pskill(Filter(is_rank, supervisors())[[1]], tools::SIGKILL)
  expect_true(wait_until(function() any(grepl("2 of 2", job_output(job))), limit = 60))
  unlink(file.path(dir, "gate"))
  expect_exit(finish_job(job), 0)
  expect_study_resumed(dir)
})

test_that("--restarts leaves an R error alone, and says where the finished work is", {
  dir <- dir_with(hosts = "localhost:2", study.R = script({
    cat("begun\n", file = "starts", append = TRUE)
    mpi_map(1:3, sqrt)
    stop("a mistake")
  }))
  job <- run_rmpipp(c("run", "--hostfile", "hosts", "--restarts", "2", "study.R"), dir)
  expect_exit(job, 1)
  expect_identical(readLines(file.path(dir, "starts")), "begun")
  folder <- Sys.glob(file.path(dir, "rmpipp-checkpoint-*"))
  expect_prints(job, "a mistake", "RMPIPP_CHECKPOINT=", basename(folder))
  expect_identical(mpi_read_checkpoint(file.path(folder, "map-0001"))$results, lapply(1:3, sqrt))
})
