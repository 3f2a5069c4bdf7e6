test_that("mpi_tune() on a master times every size, algorithm and rank", {
  expect_in_job(slaves = 2, {
    times <- mpi_tune(sizes = c(5000, 1), trials = 1)
    expect_s3_class(times, "rmpipp_tuning")
    expect_named(times, c("size", "algorithm", "rank", "seconds"))
    expect_identical(dim(table(times[1:3])), c(2L, 6L, 3L))
    expect_true(all(table(times[1:3]) == 1) && all(times$seconds > 0))

    expect_says(raised(mpi_tune(sizes = c(1, 0))), "`sizes`")
    expect_says(raised(mpi_tune(sizes = NULL)), "`sizes`")
    expect_says(raised(mpi_tune(trials = 0)), "`trials`")
    expect_match(on_slaves(tryCatch(mpi_tune(), error = conditionMessage))[[1]], "on the master")
    expect_slaves_answer()
  })
})

test_that("mpi_tune() gives all ranks of an SPMD job the same times", {
  expect_in_job(ranks = 3, {
    times <- mpi_tune(sizes = 100, trials = 2)
    expect_identical(unique(times$rank), 0:2)
    expect_length(unique(mpi.allgather.Robj(list(times), 0)), 1)
  })
})

test_that("the overall winner is the algorithm whose slowest rank is quickest", {
  times <- structure(
    data.frame(
      size = rep(c(1L, 100L), each = 6), algorithm = c("ring", "native"), rank = rep(0:2, each = 2),
      seconds = c(1, 2, 1, 2, 9, 3, 10, 20, 10, 20, 10, 20) * 1e-6
    ),
    class = c("rmpipp_tuning", "data.frame")
  )
  expect_snapshot(print(times))
  expect_output(print(times["seconds"]), "seconds")

  picture <- withr::local_tempfile(fileext = ".pdf")
  withr::with_pdf(picture, compress = FALSE, useKerning = FALSE, plot(times, main = "Mine"))
  drawn <- readLines(picture, warn = FALSE)
  for (text in c("(Mine)", "(ring)", "(native)")) {
    expect_true(any(grepl(text, drawn, fixed = TRUE, useBytes = TRUE)))
  }
})
