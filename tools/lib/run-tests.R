# Rscript run-tests.R FOLDER [FILTER]: runs testthat files against the installed package.
arguments <- commandArgs(trailingOnly = TRUE)
Sys.setenv(NOT_CRAN = "true", TESTTHAT_EDITION = "3")
testthat::test_dir(
  arguments[[1]],
  filter = if (length(arguments) > 1) arguments[[2]],
  package = "rmpipp", load_package = "installed", reporter = "check"
)
