# Extracted from test-spawn-guards.R:20

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "rmpipp", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
spawn_instead <- function(program, env = NULL) {
  run_script(env = c(env, PROGRAM = program), script({
    launch <- rmpipp:::plan_launch(1L, NULL, TRUE, FALSE)
    rmpipp:::cpp_open_pool(1L, 1L, character(), TRUE, Sys.getenv("PROGRAM"), launch)
  }))
}

# test -------------------------------------------------------------------------
program <- file.path(dir_with(stuck = c("#!/bin/sh", "exec sleep 100")), "stuck")
job <- spawn_instead(program, c(RMPIPP_SPAWN_TIMEOUT = "2"))
