test_that("an option wins over its twin, and the twin over the default", {
  withr::local_envvar(RMPIPP_TIMEOUT = NA, RMPIPP_SUPERVISE = NA)
  expect_identical(option("timeout"), Inf)
  expect_true(option("supervise"))
  withr::local_envvar(RMPIPP_TIMEOUT = " 2.5 ", RMPIPP_SUPERVISE = "no")
  expect_identical(option("timeout"), 2.5)
  expect_false(option("supervise"))
  withr::local_options(rmpipp.timeout = 7L, rmpipp.supervise = TRUE)
  expect_identical(option("timeout"), 7)
  expect_true(option("supervise"))
})

test_that("a time is read in its own units", {
  for (name in setdiff(names(cpp_limits()), c("rmpipp.buffer", "rmpipp.memory"))) {
    withr::with_options(
      stats::setNames(list(as.difftime(2, units = "hours")), name),
      expect_identical(cpp_limits()[[name]], 7200)
    )
  }
  withr::local_options(rmpipp.grace = as.difftime(1L, units = "mins"))
  expect_identical(options_as_twins()[["RMPIPP_GRACE"]], "60")
  expect_identical(check_seconds(as.difftime(0.5, units = "days")), 43200)
  expect_identical(check_time_span(as.difftime(1:2, units = "mins")), c(60, 120))
})

test_that("a budget is a size, and no time", {
  withr::local_options(rmpipp.buffer = object.size(raw(1e6)))
  expect_equal(cpp_limits()[["rmpipp.buffer"]], 1e6, tolerance = 1e-3)
  withr::local_options(rmpipp.buffer = as.difftime(2, units = "hours"))
  expect_error(cpp_limits(), "number of bytes", class = "rmpipp_error")
})

test_that("a bad value is refused by its name", {
  no_spans <- list(Sys.time(), Sys.Date(), factor(5), as.difftime(-1, units = "mins"))
  for (value in c(list(0, -1, NA_real_, "soon", c(1, 2)), no_spans)) {
    expect_error(check_seconds(value), "`value` must be", class = "rmpipp_error")
    withr::with_options(
      list(rmpipp.grace = value),
      expect_error(option("grace"), "rmpipp.grace must be", class = "rmpipp_error")
    )
  }
  withr::local_envvar(RMPIPP_TIMEOUT = "10 min", RMPIPP_CHECK = "maybe")
  expect_error(option("timeout"), "RMPIPP_TIMEOUT is \"10 min\"", class = "rmpipp_error")
  expect_error(option("check"), "RMPIPP_CHECK", class = "rmpipp_error")
})

test_that("a job's folder is named by the scheduler's id, which stays one name", {
  withr::local_options(rmpipp.log_dir = "/logs")
  withr::local_envvar(SLURM_JOB_ID = "41/../21")
  expect_identical(job_directory(), "/logs/rmpipp-41_.._21")
})

test_that("limits that the master changes later reach the slaves", {
  expect_in_job(slaves = 1, {
    options(rmpipp.silence = 11)
    expect_identical(on_slaves(getOption("rmpipp.silence")), list(11))
    options(rmpipp.silence = as.difftime(2, units = "mins"))
    expect_identical(on_slaves(getOption("rmpipp.silence")), list(120))
  })
})
