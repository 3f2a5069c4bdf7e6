# The messages of the expectations that fail in `code`, which do not count against the test.
failures_in <- function(code) {
  messages <- character()
  withCallingHandlers(code, expectation_failure = function(failure) {
    messages <<- c(messages, conditionMessage(failure))
    tryInvokeRestart("continue_test")
    tryInvokeRestart("muffle_expectation")
  })
  messages
}

place_of <- function(mark) {
  lines <- readLines(test_path("test-in-job.R"))
  sprintf("test-in-job.R:%d: ", grep(paste0("# ", mark, "$"), lines))
}

test_that("an expectation that fails in a job names its line", {
  failures <- failures_in(expect_in_job(ranks = 0, {
    expect_true(TRUE)
    for (i in 1:3) {
      expect_lt(i, 3) # in a loop
    }
    expect_says(simpleError("this"), "that") # through a helper
  }))
  expect_length(failures, 2)
  expect_match(failures[[1]], place_of("in a loop"), fixed = TRUE)
  expect_match(failures[[2]], place_of("through a helper"), fixed = TRUE)
})

test_that("an error in a job names its line", {
  failures <- failures_in(expect_in_job(ranks = 0, {
    try(stop("handled"), silent = TRUE) # caught
    look_up <- function() {
      no_such_variable # not caught
    }
    look_up()
  }))
  expect_match(failures, paste0(place_of("not caught"), "object 'no_such_variable'"), fixed = TRUE)
  expect_no_match(failures, place_of("caught"), fixed = TRUE)
})
