# What a recipe prints, as a job of three ranks and in one R without rmpipp.
expect_serial_output <- function(name, ranks = 1) {
  lines <- readLines(system.file("examples", name, package = "rmpipp", mustWork = TRUE))
  stand_in <- sprintf("source(%s)", deparse(normalizePath(test_path("serial-rmpipp.R"))))
  printed <- function(lines, ...) {
    job <- run_script(c("sink('printed', append = TRUE)", lines), ..., limit = 300)
    expect_exit(job, 0)
    readLines(file.path(job$dir, "printed"))
  }
  serial <- printed(replace(lines, lines == "library(rmpipp)", stand_in), ranks = 0)
  expect_gt(length(serial), 0)
  expect_identical(printed(lines, ranks = ranks, slots = 3), serial)
  invisible(serial)
}

test_that("a grid with failing fits gives the serial table", {
  table <- utils::read.table(text = expect_serial_output("failing-fits.R"))
  expect_gt(sum(table$failed), 0)
  expect_equal(table$rate[table$noise == 0.05], c(2, 2), tolerance = 0.05)
})

test_that("a shared matrix gives the serial permutation test", {
  expect_serial_output("shared-matrix.R")
})

test_that("a compiled function draws the serial numbers", {
  expect_serial_output("rcpp-function.R")
})

test_that("each slave's own connection gives the serial slopes", {
  skip_if_not_installed("RSQLite")
  expect_serial_output("database.R")
})

test_that("k-means on three ranks finds the centres of kmeans()", {
  found <- utils::read.table(text = expect_serial_output("kmeans.R", ranks = 3))
  places <- as.matrix(quakes[c("lat", "long")])
  fit <- kmeans(places, places[c(1, 3, 7), ], iter.max = 100, algorithm = "Lloyd")
  expect_equal(unname(as.matrix(found)), unname(cbind(round(fit$centers, 4), fit$size)))
})
