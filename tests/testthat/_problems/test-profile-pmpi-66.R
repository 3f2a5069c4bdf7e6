# Extracted from test-profile-pmpi.R:66

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "rmpipp", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
start_profiled <- function(command, ranks, library = pmpi_library()) {
  dir <- new_job_dir()
  settings <- profile_environment(file.path(dir, "profile"), library)
  exports <- rbind("-x", paste0(names(settings), "=", settings))
  start_command(c(launcher(ranks), exports, command), dir)
}
run_profiled <- function(...) {
  job <- finish_job(start_profiled(...))
  testthat::expect(job$status == 0, paste(job$output, collapse = "\n"))
  c(job, list(profile = mpi_read_profile(file.path(job$dir, "profile"))))
}
pi_source <- system.file("examples", "midpoint-pi.c", package = "rmpipp")

# test -------------------------------------------------------------------------
profile <- run_profiled(compile(test_path("pmpi", "spawner.c")), ranks = 1)$profile
expect_equal(unname(profile$traffic), rbind(c(0, 10, 20), c(4, 0, 0), c(4, 0, 0)))
