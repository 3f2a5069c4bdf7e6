test_that("each element's time, memory, tries, warnings and error are kept", {
  expect_in_job(slaves = 2, {
    expect_null(mpi_last_map())
    task <- function(i) {
      if (i == 20) Sys.sleep(0.5)
      if (i == 30) sum(rep(1, 2.5e7))
      if (i == 40) for (k in 1:2) warning("odd")
      if (i == 50 && dir.create("died", showWarnings = FALSE)) quit()
      if (i == 60) stop("no fit")
      i
    }
    suppressWarnings(mpi_map(1:3000, task, .seed = 5, .on_error = "collect"))
    last <- mpi_last_map()
    elements <- last$elements
    expect_named(elements, c("index", "rank", "seconds", "peak_rss", "tries", "warnings", "error"))
    expect_identical(last$seed, 5L)
    expect_null(last$results)
    expect_true(all(elements$rank %in% 1:2))
    expect_gte(elements$seconds[[20]], 0.5)
    expect_lt(sum(elements$seconds[c(19, 21)]), 0.5)
    expect_gt(elements$peak_rss[[30]], 2e8)
    # Its vector has 200 MB, and R's own size differs between builds.
    expect_gt(elements$peak_rss[[30]] - elements$peak_rss[[1]], 1.5e8)
    expect_identical(elements$tries, replace(rep(1L, 3000), 50, 2L))
    expect_identical(elements$warnings, replace(integer(3000), 40, 2L))
    expect_identical(elements$error, replace(rep(NA, 3000), 60, "no fit"))
    printed <- paste(capture.output(last), collapse = "\n")
    expect_match(printed, "1 failed, 1 with warnings, 1 run again")
    expect_match(printed, "Slowest: .*20 \\(.*Largest: .*--mem=[0-9]+00M --time=0:0")

    raised(mpi_map(1:3, function(i) if (i == 3) stop(Sys.sleep(0.5)) else -i))
    expect_identical(mpi_last_map()[c("results", "finished")], list(
      results = list(-1L, -2L, NULL), finished = c(TRUE, TRUE, FALSE)
    ))
    interrupt <- function(value, index) tools::pskill(Sys.getpid(), tools::SIGINT)
    tryCatch(mpi_map(c(0, 60), Sys.sleep, .on_result = interrupt), interrupt = identity)
    expect_identical(mpi_last_map()$elements$tries, c(1L, 0L))
    expect_length(mpi_last_map()$results, 2)

    if (requireNamespace("foreach", quietly = TRUE)) {
      registerDoRmpipp()
      foreach::`%dopar%`(foreach::foreach(i = 1:3), Sys.sleep(0.3 * (i == 2)))
      expect_gte(mpi_last_map()$elements$seconds[[2]], 0.3)
    }
  })
})

test_that("conditions and timeouts name their element, and what tasks print is kept", {
  for (mode in c("supervised", "direct")) {
    job <- expect_in_job(slaves = 2, mode = mode, {
      heard <- list()
      withCallingHandlers(
        mpi_map(1:900, function(i) if (i == 700) warning("odd") else if (i == 800) message("hm")),
        condition = function(condition) {
          heard <<- c(heard, condition$index)
          invokeRestart(computeRestarts()[[1]])
        }
      )
      expect_setequal(heard, list(700L, 800L))

      options(rmpipp.timeout = 1.5)
      stuck <- function(i) while (i == 417) Sys.sleep(0.1)
      error <- raised(mpi_map(1:1000, stuck), "rmpipp_timeout")
      options(rmpipp.timeout = NULL)
      expect_says(error, "at element 417")
      expect_identical(error$index, 417L)
      report <- readLines(error$log)
      expect_match(report, "^  element +417, for", all = FALSE)
      expect_match(report, "mpi_map, [0-9]+ times$", all = FALSE)

      for (again in 1:2) mpi_map(1:3, function(i) if (i == 2) cat("step", again, "of 100%"))
      mpi.close.Rslaves()
    })
    expect_length(grep("what tasks print goes to rmpipp-.*/printed.log", job$output), 1)
    printed <- readLines(Sys.glob(file.path(job$dir, "rmpipp-*", "printed.log")))
    expect_identical(printed[c(2, 4)], sprintf("step %d of 100%%", 1:2))
    expect_match(printed[c(1, 3)], "^== elements? 2.* of mpi_map\\(\\), on slave [12]$")
  }
})

test_that("an interactive R shows what tasks print, and how to replay a failure", {
  dir <- dir_with(typed = script({
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    done <- mpi_map(1, function(i) print(6 * 7), .progress = FALSE)
    mpi_map(1, function(i) stop("no ", "fit"), .progress = FALSE)
    mpi.quit()
  }))
  command <- c(file.path(R.home("bin"), "R"), "--interactive", "--no-save", "--quiet")
  job <- finish_job(start_command(command, dir, stdin = file.path(dir, "typed")))
  expect_prints(job, "[1] 42", "no fit", "mpi_replay(mpi_last_map())")
  expect_length(Sys.glob(file.path(dir, "rmpipp-*", c("printed.log", "replay-*"))), 0)
})

test_that("a profile shows elements, and loading apart from computing", {
  expect_in_job(slaves = 1, {
    profile <- mpi_profile(mpi_map(c(0, 0, 0.4, 0), Sys.sleep))
    elements <- profile$work[profile$work$activity == "elements", ]
    expect_identical(sum(elements$count), 4)
    expect_identical(elements$first[which.max(elements$seconds)], 3)
    slave <- profile$ranks[2, ]
    expect_gt(slave$loading, 0)
    expect_equal(slave$computing + slave$loading + slave$mpi_seconds, slave$seconds)
    expect_output(print(profile), "loading packages.*Slowest: +element 3 on rank 1")
    trace <- jsonlite::fromJSON(mpi_write_trace(profile, "trace.json"))
    expect_true(all(c("element 3", "loading packages") %in% trace$traceEvents$name))
    grDevices::pdf(NULL)
    expect_no_warning(plot(profile))
  })
})
