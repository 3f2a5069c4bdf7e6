test_that("a failed element runs again here, with its own random numbers", {
  expect_in_job(slaves = 2, {
    draw <- function(i, by) if (i == 5) stop(sprintf("drew %.12f", by * runif(1))) else i
    error <- raised(mpi_map(1:9, draw, by = 2), "rmpipp_slave_error")
    before <- .Random.seed
    drew <- conditionMessage(raised(mpi_replay(error), "simpleError"))
    expect_says(error, drew)
    expect_identical(.Random.seed, before)
    expect_error(mpi_replay(mpi_last_map()), drew, fixed = TRUE)

    grid <- list(i = 4:5, by = 3)
    results <- suppressWarnings(mpi_pmap(grid, draw, .on_error = "collect"))
    drew <- conditionMessage(raised(mpi_replay(results[[2]]), "simpleError"))
    expect_says(attr(results[[2]], "condition"), drew)

    master <- Sys.getpid()
    fatal <- function(i) if (i == 3 && Sys.getpid() != master) quit() else runif(1)
    death <- raised(mpi_map(1:4, fatal, .seed = 1, .retries = 0), "rmpipp_slave_died")
    expect_identical(mpi_replay(death), mpi_map(1:4, function(i) runif(1), .seed = 1)[[3]])

    expect_says(raised(mpi_replay(results[[2]])), "not from the last map")
    expect_says(raised(mpi_replay(simpleError("other"))), "`x`")
    expect_length(Sys.glob("rmpipp-*/replay-*"), 0)
  })
})

test_that("an uncaught error shows the slave's lines, and leaves a file that replays elsewhere", {
  job <- run_script(slots = 3, c(
    "library(rmpipp); library(tools)",
    "shift <- 100; large <- runif(1e7); unread <- 1",
    "check <- function(x) {",
    "  stop(toTitleCase('drew '), x + get('shift'), ' of ', length(large))",
    "}",
    "fit <- function(i) if (i == 7) check(runif(1))",
    "withCallingHandlers(mpi_map(1:9, fit), error = function(e) cat('handled\\n'))"
  ))
  expect_exit(job, 1)
  expect_prints(job, "in element 7", "check(runif(1)) at script.R:6", ") at script.R:4")
  expect_length(grep("^handled", job$output), 1)

  path <- Sys.glob(file.path(job$dir, "rmpipp-*", "replay-7.rds"))
  expect_setequal(names(readRDS(path)$globals), c("shift", "check"))
  elsewhere <- run_script(ranks = 0, c(
    "shift <- 0", sprintf("path <- %s", deparse(path)),
    "tryCatch(rmpipp::mpi_replay(path), warning = conditionMessage)",
    "large <- double(1e7)", "try(rmpipp::mpi_replay(path))",
    "stopifnot(shift == 0, !exists('check'))"
  ))
  expect_exit(elsewhere, 0)
  drew <- regmatches(job$output, regexpr("Drew 100[.0-9]+ of 10000000", job$output))
  expect_length(drew, 1)
  expect_prints(elsewhere, "no room for", "large", drew)
})

test_that("a replay file of format 1 runs, and other files are refused", {
  sample <- system.file("extdata", "replay-v1.rds", package = "rmpipp", mustWork = TRUE)
  drawn <- sprintf("%.6f", 10 * first_draws(3, seed = 1)[[3]])
  expect_error(mpi_replay(sample), paste("no fit at", drawn), fixed = TRUE)
  path <- withr::local_tempfile()
  expect_error(mpi_replay(path), "There is no replay file")
  saveRDS(replace(readRDS(sample), "version", 2L), path)
  expect_error(mpi_replay(path), "newer rmpipp")
  writeBin(readBin(sample, "raw", 100), path)
  expect_error(mpi_replay(path), "is damaged")
})
