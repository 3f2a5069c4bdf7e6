# The script behind expect_in_job().
library(rmpipp)

local(envir = attach(NULL, name = "in-job"), {
  # The error that `code` raises, which must have this class.
  raised <- function(code, class = "rmpipp_error") {
    error <- tryCatch(
      {
        code
        NULL
      },
      error = identity
    )
    if (!inherits(error, class)) {
      stop("expected ", class, ", got ", if (is.null(error)) "no error" else as.character(error))
    }
    error
  }
  expect_says <- function(condition, ...) {
    for (text in c(...)) testthat::expect_match(conditionMessage(condition), text, fixed = TRUE)
  }
  # The value of `code` on each slave, as a list without names.
  on_slaves <- function(code) {
    unname(eval(bquote(rmpipp::mpi.remote.exec(.(substitute(code)), simplify = FALSE))))
  }
  expect_slaves_answer <- function() {
    ranks <- unlist(on_slaves(rmpipp::mpi.comm.rank()))
    testthat::expect_identical(ranks, seq_len(rmpipp::mpi.comm.size() - 1))
  }
})

local({
  plan <- readRDS("plan.rds")
  if (plan$mode == "direct") options(rmpipp.supervise = FALSE)
  if (plan$slaves > 0) mpi.spawn.Rslaves(nslaves = plan$slaves, quiet = TRUE)
  list2env(plan$data, globalenv())
  library(testthat)
  local_edition(3)

  # The message of a condition that is being raised, behind the test's innermost running line.
  located <- function(condition) {
    sources <- Filter(Negate(is.null), lapply(sys.calls(), attr, "srcref"))
    own <- Filter(function(source) identical(utils::getSrcFilename(source), test_file), sources)
    line <- vapply(utils::tail(own, 1), utils::getSrcLocation, 0L)
    paste0(sprintf("%s:%d: ", test_file, line), conditionMessage(condition))
  }
  test_file <- utils::head(utils::getSrcFilename(plan$code), 1)

  outcomes <- list()
  withCallingHandlers(
    eval(plan$code, globalenv()),
    expectation = function(condition) {
      ok <- inherits(condition, "expectation_success")
      text <- if (ok) "success" else located(condition)
      outcomes[[length(outcomes) + 1]] <<- list(ok = ok, message = text)
      if (!ok) message(text)
      tryInvokeRestart("continue_test")
      tryInvokeRestart("muffle_expectation")
    },
    error = function(error) message(located(error))
  )
  saveRDS(outcomes, sprintf("outcome-%s-%d.rds", Sys.info()[["nodename"]], Sys.getpid()))
  mpi.quit()
})
