test_that("kills at random moments give no wrong result and no hang", {
  chaos <- normalizePath(test_path("chaos.R"))
  # One kill in each scene, and a second while restarting.
  job <- finish_job(start_command(c(launcher(), rscript(), chaos, 22, 1)), limit = 180)
  expect_match(job$output, "22 kills, 22 restarts, 0 wrong results, 0 hangs", all = FALSE)
  expect_equal(job$status, 0)
})

test_that("kills of whole jobs at random moments lose no saved result", {
  chaos <- normalizePath(test_path("chaos-jobs.R"))
  job <- finish_job(start_command(c(rscript(), chaos, 4, 1)), limit = 180)
  expect_match(job$output, "^4 kills in .* maps, 0 wrong results, 0 lost", all = FALSE)
  expect_equal(job$status, 0)
})
