for (mode in slave_modes) {
  test_that(paste("commands run in order and give Rmpi's shapes on", mode, "slaves"), {
    expect_in_job(slaves = 2, mode = mode, {
      expect_identical(mpi.remote.exec(mpi.comm.rank()), data.frame(X1 = 1L, X2 = 2L))
      expect_identical(mpi.remote.exec(c(a = 1, b = 2)), data.frame(X1 = c(1, 2), X2 = c(1, 2)))
      expect_identical(mpi.remote.exec("a"), list(slave1 = "a", slave2 = "a"))
      expect_identical(mpi.remote.exec(NULL), list(slave1 = NULL, slave2 = NULL))
      expect_identical(mpi.remote.exec(factor("u"))$slave2, factor("u"))
      expect_identical(mpi.remote.exec(diag(2))$slave1, diag(2))
      expect_identical(mpi.remote.exec(c(mu = 1), simplify = FALSE)$slave1, c(mu = 1))
      expect_identical(mpi.remote.exec(seq_len(mpi.comm.rank())), list(slave1 = 1L, slave2 = 1:2))
      expect_identical(mpi.remote.exec(return(3))$X1, 3)

      expect_identical(mpi.remote.exec(rep, 1L, 2)$X2, c(1L, 1L))
      expect_identical(mpi.remote.exec(rep(), 1L, times = 2)$X2, c(1L, 1L))
      expect_identical(mpi.remote.exec("rep", 1L, 2)$X2, c(1L, 1L))
      expect_identical(mpi.remote.exec(base::rep, 1L, 2)$X2, c(1L, 1L))
      expect_identical(mpi.remote.exec(function(x) class(x), quote(a + b))$slave1, "call")

      expect_null(mpi.bcast.cmd(assign, x = "seen", value = 1))
      for (step in 2:4) mpi.bcast.cmd(seen <- c(seen, length(seen) + 1))
      expect_null(mpi.remote.exec(seen <- c(seen, 5), ret = FALSE))
      expect_identical(mpi.remote.exec(seen)$X1, c(1, 2, 3, 4, 5))
      expect_identical(on_slaves(c(.comm, mpi.comm.size(0), mpi.comm.rank(0)))[[2]], c(1, 2, 1))
    })
  })

  test_that(paste("errors and warnings of", mode, "slaves reach the master"), {
    expect_in_job(slaves = 2, mode = mode, {
      fit <- function() stop(errorCondition("singular", class = "fit_error"))
      mpi.bcast.Robj2slave(fit)
      expect_warning(values <- on_slaves(if (mpi.comm.rank() == 2) fit() else 1), "slave 2")
      expect_identical(values[[1]], 1)
      expect_s3_class(values[[2]], "try-error")
      expect_s3_class(attr(values[[2]], "condition"), "fit_error")
      expect_identical(attr(values[[2]], "traceback")[[1]], "fit()")

      expect_warning(on_slaves(if (mpi.comm.rank() == 1) warning("odd")), "odd")
      expect_null(conditionCall(capture_warning(on_slaves(warning("at the top")))))
      mpi.bcast.cmd(repeat if (fit()) break)
      expect_identical(capture_warning(on_slaves(0))$traceback[[1]], "fit()")
      mpi.bcast.cmd(fit())
      expect_warning(expect_slaves_answer(), "singular", class = "rmpipp_slave_warning")

      expect_warning(on_slaves(stop(simpleCondition("no error"))), "no error")
      handled <- function(report) tryCatch(stop("seen"), error = function(e) c(report(e), NA))
      mpi.bcast.Robj2slave(handled)
      expect_identical(on_slaves(handled(message)), list(NA, NA))
      warnings <- capture_warnings(values <- on_slaves(anyNA(handled(warning))))
      expect_identical(list(warnings, values), list(c("seen", "seen"), list(TRUE, TRUE)))
      expect_warning(mpi.remote.exec(rep(1), times = 2), "cannot take further arguments")
      expect_warning(on_slaves(invokeRestart("abort")), "invoked the restart")
      expect_warning(on_slaves(stop(errorCondition("laden", log = stdout()))), "laden")
      expect_warning(on_slaves(mpi.bcast.cmd(1)), "on the master")

      recurse <- function() recurse()
      mpi.bcast.Robj2slave(recurse)
      expect_warning(on_slaves(recurse()), "stack usage|nested too deeply")

      error <- raised(on_slaves(if (mpi.comm.rank() == 2) list(out = stdout())))
      expect_s3_class(error, "rmpipp_unshippable")
      expect_says(error, "Slave 2", "result$out")
      expect_identical(error$ranks, 2L)
      expect_slaves_answer()
    })
  })
}

test_that("a call without slaves, or with bad arguments, says what to do", {
  expect_error(mpi.remote.exec(1), "mpi.spawn.Rslaves", class = "rmpipp_error")
  expect_error(mpi.bcast.cmd(1), "mpi.spawn.Rslaves", class = "rmpipp_error")
  expect_error(mpi.close.Rslaves(), "mpi.spawn.Rslaves", class = "rmpipp_error")
  expect_error(mpi_status(), "mpi.spawn.Rslaves", class = "rmpipp_error")
  expect_error(mpi.remote.exec(), "`cmd` is missing", class = "rmpipp_error")
  expect_error(mpi.remote.exec(1, simplify = NA), "`simplify`", class = "rmpipp_error")
  expect_error(mpi_setup(1, comm = 0.07 * 100), "not 7.000000000000000", class = "rmpipp_error")
  expect_error(mpi.remote.exec(1, comm = "a"), "`comm`", class = "rmpipp_error")
})
