library(testthat)
library(rmpipp)

# RMPIPP_TESTS is a pattern for the names of the files to run.
chosen <- Sys.getenv("RMPIPP_TESTS")
test_check("rmpipp", filter = if (nzchar(chosen)) chosen)
