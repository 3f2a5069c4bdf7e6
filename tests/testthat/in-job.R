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

  outcomes <- list()
  record <- function(ok, condition) {
    outcomes[[length(outcomes) + 1]] <<- list(ok = ok, message = conditionMessage(condition))
  }
  withCallingHandlers(
    eval(plan$code, globalenv()),
    expectation = function(condition) {
      record(inherits(condition, "expectation_success"), condition)
      if (!inherits(condition, "expectation_success")) message(conditionMessage(condition))
      tryInvokeRestart("continue_test")
      tryInvokeRestart("muffle_expectation")
    }
  )
  saveRDS(outcomes, sprintf("outcome-%s-%d.rds", Sys.info()[["nodename"]], Sys.getpid()))
  mpi.quit()
})
