example_path <- function(name) system.file("examples", name, package = "rmpipp", mustWork = TRUE)

run_example <- function(name, before = c(launcher(1, slots = 3), rscript()), limit = 90) {
  # R CMD check puts an Rscript on the path that refuses to run.
  path <- c(PATH = paste(R.home("bin"), Sys.getenv("PATH"), sep = ":"))
  finish_job(start_command(c(before, example_path(name)), env = path), limit)
}

test_that("master.R estimates pi under mpirun, as a program and under plain Rscript", {
  for (before in list(c(launcher(1, slots = 3), rscript()), launcher(1, slots = 3), rscript())) {
    job <- run_example("master.R", before)
    expect_identical(job$status, 0L)
    estimate <- as.double(sub("pi is about ", "", grep("^pi is about", job$output, value = TRUE)))
    expect_equal(estimate, pi, tolerance = 0.005)
  }
})

test_that("master-broken.R stops at the faulty line and names the fix", {
  job <- run_example("master-broken.R")
  line <- match("mpi.bcast(draws, 1)", readLines(example_path("master-broken.R")))
  expect_false(job$status == 0)
  expect_match(job$output, paste0("master-broken.R:", line), fixed = TRUE, all = FALSE)
  expect_match(job$output, "mpi.bcast.Robj2slave(draws)", fixed = TRUE, all = FALSE)
  expect_false(any(grepl("pi is about", job$output)))
})

test_that("study.R finds that coverage grows with the sample, and prints it again when resumed", {
  lines <- sub("5000", "100", readLines(example_path("study.R")), fixed = TRUE)
  first <- run_script(lines, slots = 3)
  expect_exit(first, 0)
  coverage <- utils::read.table(text = utils::tail(first$output, 3))
  expect_true(all(coverage[-1] > 0.75 & coverage[-1] < 0.97) && !is.unsorted(coverage[[3]]))
  expect_identical(run_script(lines, slots = 3, dir = first$dir)$output, first$output)
})

test_that("hello.R hears from every slave", {
  job <- run_example("hello.R")
  expect_identical(job$status, 0L)
  greetings <- grep("^Hello", job$output, value = TRUE)
  expect_identical(sub(" on .+", "", greetings), sprintf("Hello from rank %d of 3", 1:2))
})

test_that("midpoint.R has the error that the midpoint rule predicts", {
  skip_if_not_installed("RcppArmadillo")
  job <- run_example("midpoint.R", limit = 300)
  expect_identical(job$status, 0L)
  expect_match(job$output, "3.14159265442313, with an error of 8.3e-10", fixed = TRUE, all = FALSE)
})
