agent <- Sys.getenv("TEST_CLUSTER_AGENT")

# Runs the study on all hosts, and has `lose()` take node3 away when it is half done.
expect_restart_after <- function(lose) {
  dir <- dir_with(hosts = paste0(cluster_hosts, ":1"), gate = "", study.R = sub(
    "nslaves = .*, quiet", "quiet", gated_study
  ))
  words <- c("run", "--hostfile", "hosts", "--restarts", "1", "study.R")
  job <- start_rmpipp(words, dir, env = c(RMPIPP_CHECKPOINT = "saved", RMPIPP_SILENCE = "3"))
  expect_at_gate(job)
  lose()
  expect_true(wait_until(function() any(grepl("left out", job_output(job))), limit = 120))
  unlink(file.path(dir, "gate"))
  job$process$wait(120000)
  # Nothing can tell a cut host that the job is over.
  tools::pskill(launch_pids_on("node3"), tools::SIGKILL)
  job <- finish_job(job, limit = 1)
  expect_exit(job, 0)
  expect_prints(job, "Starting it again, 1 of 1", "These hosts are left out:", "node3")
  expect_study_resumed(dir)
  expect_no_leftovers()
}

silence_node3 <- function(test) {
  stall <- file.path(dirname(agent), "node3", "stall")
  file.create(stall)
  withr::defer(unlink(stall), test)
}

test_that("a job whose host is killed starts again without it, and resumes", {
  test <- environment()
  expect_restart_after(function() {
    silence_node3(test)
    tools::pskill(launch_pids_on("node3"), tools::SIGKILL)
  })
})

test_that("a job whose host is cut off starts again without it, and resumes", {
  test <- environment()
  expect_restart_after(function() {
    silence_node3(test)
    cut <- cutting_off("node3", test)
    processx::run(cut[[1]], cut[-1])
  })
})
