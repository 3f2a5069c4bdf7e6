test_that("a missing or old package is named, with the cure", {
  expect_error(require_package("stats", "99.0", "f()"), "99.0 or later, but this is")
  expect_error(require_package("no.such.package", "1.0", "f()"), "not installed.*install.packages")
})

test_that("futures run on the slaves, and can be canceled or die", {
  skip_if_not_installed("future", "1.49.0")
  skip_if_not_installed("future.apply")
  skip_if_not_installed("progressr")
  expect_in_job({
    library(future)
    plan(mpi_future, workers = 2)
    expect_identical(nbrOfWorkers(), 2L)
    expect_identical(value(future(getOption("mc.cores"))), 1L)
    expect_equal(value(future(unname(parallelly::availableCores()))), 1)
    expect_identical(on_slaves(getOption("mc.cores")), list(NULL, NULL))

    slow <- future(Sys.sleep(600))
    expect_false(resolved(slow))
    expect_identical(nbrOfFreeWorkers(), 1L)
    expect_output(print(plan("backend")), "1 unresolved")
    noisy <- future({
      cat("out")
      message("note")
      mpi.comm.rank()
    })
    expect_message(expect_output(expect_identical(value(noisy), 2L), "out"), "note")
    also_slow <- future(Sys.sleep(600))
    lazy <- future("late", lazy = TRUE)
    expect_false(resolved(lazy))
    cancel(also_slow)
    expect_identical(value(lazy), "late")
    cancel(slow)
    expect_true(resolved(slow))
    raised(value(slow), "FutureCanceledError")

    fatal <- future(if (dir.create("marker", showWarnings = FALSE)) quit() else "second time")
    expect_s3_class(raised(value(fatal), "FutureError"), "rmpipp_slave_died")
    expect_identical(value(reset(fatal)), "second time")

    expect_says(raised(value(future(stdout())), "FutureError"), "is a connection")
    tools::pskill(mpi_status()$pid[[1]], tools::SIGKILL)
    while (mpi_status()$state[[1]] != "dead") Sys.sleep(0.01)
    expect_warning(
      expect_identical(value(future("not its fault")), "not its fault"), "slave 1 had died",
      class = "rmpipp_slave_warning"
    )
    expect_says(raised(value(future(invokeRestart("abort"))), "FutureError"), "restart \"abort\"")

    draws <- function() future.apply::future_lapply(1:9, rnorm, future.seed = 1)
    on_slaves <- draws()
    # Each step waits until the master has seen it, so it cannot have come with the result.
    steps <- 0
    take_step <- function(step, name) {
      step(name)
      while (!dir.exists(name)) Sys.sleep(0.01)
    }
    options(progressr.enable = TRUE)
    progressr::with_progress(handlers = progressr::handler_void(), withCallingHandlers(
      {
        step <- progressr::progressor(6)
        future.apply::future_lapply(paste0("step", 1:4), take_step, step = step)
        mpi_map(paste0("step", 5:6), take_step, step = step)
      },
      progression = function(update) {
        if (update$type == "update") steps <<- steps + dir.create(update$message)
      }
    ))
    expect_identical(steps, 6)

    plan(sequential)
    expect_identical(draws(), on_slaves)
    expect_equal(mpi.comm.size(1), 0)

    nodes <- mpi_cluster(2)
    plan(cluster, workers = nodes)
    held <- future(while (!dir.exists("go")) Sys.sleep(0.01))
    expect_no_warning(expect_false(resolved(held)))
    # These all pass through the other node.
    expect_identical(value(lapply(1:3, function(i) future(mpi.comm.rank()))), list(2L, 2L, 2L))
    dir.create("go")
    while (!resolved(held)) Sys.sleep(0.01)
    expect_null(value(held))
    fatal <- future(quit())
    while (!resolved(fatal)) Sys.sleep(0.01)
    expect_error(value(fatal), class = "FutureError")
    expect_identical(value(future("after")), "after")
    plan(sequential)
    parallel::stopCluster(nodes)

    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    plan(mpi_future)
    expect_identical(value(future(mpi.comm.rank())), 1L)
    plan(sequential)
    expect_equal(mpi.comm.size(1), 2)
  })
})

test_that("mpi_future passes future.tests", {
  skip_on_cran()
  skip_if_not_installed("future", "1.49.0")
  skip_if_not_installed("future.tests")
  expect_in_job(slaves = 2, limit = 400, {
    results <- future.tests::check("rmpipp::mpi_future", timeout = 60, exit_value = FALSE)
    expect_identical(attr(results, "exit_code"), 0L)
  })
})
