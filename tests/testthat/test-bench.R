run_bench <- function(...) {
  command <- c(rscript(), system.file("bench", "run.R", package = "rmpipp"), ...)
  finish_job(start_command(command))
}

test_that("the benchmark writes its figures, and keeps those of other sections", {
  out <- withr::local_tempdir()
  for (section in c("detector", "profiler")) {
    job <- run_bench(section, "--rounds=1", paste0("--out=", out))
    expect_identical(job$status, 0L, info = job$output)
  }
  figures <- read.csv(file.path(out, "performance.csv"))
  expect_identical(c(table(figures$section)), c(detector = 2L, profiler = 2L))
  expect_true(all(figures$value > 0))
  expect_match(readLines(file.path(out, "performance.md")), "| empty remote call |",
    fixed = TRUE, all = FALSE
  )
})

test_that("the benchmark does not add to the figures of another machine", {
  out <- withr::local_tempdir()
  writeLines("Measured elsewhere.", file.path(out, "performance.md"))
  job <- run_bench("verdict", paste0("--out=", out))
  expect_identical(job$status, 1L)
  expect_match(job$output, "are from another machine", fixed = TRUE, all = FALSE)
  expect_identical(readLines(file.path(out, "performance.md")), "Measured elsewhere.")
})

test_that("an installed benchmark says that it leaves out what needs a checkout", {
  job <- run_bench("verdict")
  expect_identical(job$status, 0L)
  expect_match(job$output, "Left out, .* checkout .*verdict.R", all = FALSE)
})

test_that("the benchmark refuses an unknown argument by name", {
  job <- run_bench("--rounds=0")
  expect_identical(job$status, 1L)
  expect_match(job$output, "Unknown argument: --rounds=0", fixed = TRUE, all = FALSE)
})
