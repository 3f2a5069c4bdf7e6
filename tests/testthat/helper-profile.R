# A column of a profile's `calls` for one function, summed for each rank.
per_rank <- function(profile, call, column = "count") {
  calls <- profile$calls[profile$calls$call == call, ]
  unname(vapply(split(calls[[column]], factor(calls$rank, profile$ranks$rank)), sum, 0))
}

# Writes a profile file from lines whose fields have " | " between them, and gives its folder.
write_profile_file <- function(lines, name = "rank-0-1.rmpipp", dir = new_job_dir()) {
  writeLines(gsub(" | ", "\t", c("rmpipp-profile | 1", lines), fixed = TRUE), file.path(dir, name))
  dir
}

# Lets every rank of a job record 1.5 seconds into its folder "profile", and then kills them.
kill_and_read_profile <- function(job, ranks) {
  dir <- file.path(job$dir, "profile")
  testthat::expect_true(wait_until(limit = 60, function() {
    seconds <- tryCatch(mpi_read_profile(dir)$ranks$seconds, condition = function(not_yet) NULL)
    length(seconds) == ranks && all(seconds > 1.5)
  }))
  tools::pskill(setdiff(job_pids(job), job$process$get_pid()), tools::SIGKILL)
  finish_job(job)
  testthat::expect_silent(mpi_read_profile(dir))
}
