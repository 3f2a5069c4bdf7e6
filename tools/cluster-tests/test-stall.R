# mpirun starts 64 daemons itself, and leaves the rest to those, whose agent stalls here.
count <- length(cluster_hosts)
missing <- sprintf("node[66-%d]: no daemon is running there", count)

test_that("mpi_run() reports the stall, and runs the script once on each host", {
  dir <- dir_with(hosts = paste0(cluster_hosts, ":1"))
  words <- c("run", "-n", count, "--hostfile", "hosts", "--timeout", "20")
  job <- finish_job(start_rmpipp(c(words, "sh", "-c", "hostname >>starts"), dir), limit = 180)
  expect_exit(job, 0)
  expect_prints(job, "The launch stalled", missing, no_tree_setting)
  expect_identical(sort(readLines(file.path(dir, "starts"))), sort(cluster_hosts))
  expect_no_leftovers()
})

test_that("mpi_doctor() reports the stall and the flags that work", {
  dir <- dir_with(hosts = cluster_hosts)
  job <- finish_job(start_rmpipp(c("doctor", "--hostfile", "hosts", "--timeout", "300"), dir), 310)
  expect_exit(job, 0)
  expect_prints(job, missing, "ok    message", paste("Give mpirun these flags:", no_tree_setting))
  expect_no_leftovers()
})
