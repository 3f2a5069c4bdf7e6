# Extracted from test-run.R:82

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "rmpipp", path = "..")
attach(test_env, warn.conflicts = FALSE)

# test -------------------------------------------------------------------------
waiter <- c("#!/bin/sh", "trap 'touch usr1' USR1", "touch begun", "while :; do sleep 0.1; done")
for (signal in c(tools::SIGTERM, tools::SIGINT, tools::SIGKILL)) {
    job <- start_rmpipp(c("run", "./waiter"), dir_with(waiter = waiter))
    appears <- function(name) wait_until(function() file.exists(file.path(job$dir, name)))
    expect_true(appears("begun"))
    job$process$signal(tools::SIGUSR1)
    expect_true(appears("usr1"))
    job$process$signal(signal)
    expect_identical(finish_job(job)$status, if (signal == tools::SIGKILL) -9L else 128L + signal)
  }
