library(testthat)
library(rmpipp)

test_check("rmpipp")
