# released/ has what rmpipp 0.1.0 offered and wrote. Nothing there is ever changed.

test_that("every export of 0.1.0 takes its arguments, in their order and with their defaults", {
  released <- new.env()
  sys.source(test_path("released", "exports.txt"), released)
  expect_gt(length(released), 100)
  for (name in names(released)) {
    old <- as.list(formals(released[[name]]))
    new <- as.list(formals(getExportedValue("rmpipp", name)))
    # Behind `...` only names count.
    by_position <- seq_len(min(match("...", names(old)), length(old), na.rm = TRUE))
    expect_identical(names(new)[by_position], names(old)[by_position], info = name)
    expect_identical(lapply(new[names(old)], deparse), lapply(old, deparse), info = name)
  }
})

test_that("a profile that 0.1.0 wrote reads as it did there", {
  profile <- mpi_read_profile(test_path("released", "profile"))
  then <- dget(test_path("released", "profile-as-read.txt"))
  expect_equal(profile$traffic, then$traffic)
  for (table in c("ranks", "calls")) {
    expect_equal(profile[[table]][names(then[[table]])], then[[table]])
  }
  expect_identical(nrow(profile$events), then$events)
})
