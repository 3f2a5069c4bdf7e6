# As between hosts, and in chunks that cut elements in two.
streamed <- c(RMPIPP_SHORTCUTS = "0", RMPIPP_CHUNK_SIZE = "70001")

test_that("generated programs give the right values", {
  expect_programs_run(1:2, "supervised", size = 4)
  expect_programs_run(3:4, "direct", size = 3)
  expect_programs_run(5:6, "adopted", size = 3, env = streamed)
  expect_programs_run(7:10, "SPMD", size = 4, env = streamed)
})
