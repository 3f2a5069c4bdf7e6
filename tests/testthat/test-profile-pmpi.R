start_profiled <- function(command, ranks, library = pmpi_library()) {
  dir <- new_job_dir()
  settings <- profile_environment(file.path(dir, "profile"), library)
  # As mpi_run() does it. Open MPI 5 gives spawned processes mpirun's environment, but not its -x.
  start_command(c(mpirun_words(ranks, c(localhost = 20), names(settings)), command), dir, settings)
}

run_profiled <- function(...) {
  job <- finish_job(start_profiled(...))
  testthat::expect(job$status == 0, paste(job$output, collapse = "\n"))
  c(job, list(profile = mpi_read_profile(file.path(job$dir, "profile"))))
}

pi_source <- system.file("examples", "midpoint-pi.c", package = "rmpipp")

test_that("each rank of the C pi shows one broadcast and one reduction, at their lines", {
  job <- run_profiled(c(compile(pi_source), "1000000"), ranks = 3)
  expect_match(job$output, "pi is about 3.14159265", all = FALSE)
  calls <- job$profile$calls[order(job$profile$calls$rank, job$profile$calls$call), ]
  expect_identical(calls$rank, rep(0:2, each = 2))
  expect_identical(calls$call, rep(c("MPI_Bcast", "MPI_Reduce"), 3))
  expect_identical(calls$count, rep(1, 6))
  expect_identical(calls$bytes, rep(8, 6))
  expect_equal(unname(job$profile$traffic), rbind(c(0, 8, 8), c(8, 0, 0), c(8, 0, 0)))
  expect_true(all(job$profile$processes$finished))

  skip_if_not(nzchar(Sys.which("addr2line")))
  lines <- grep("MPI_Bcast|MPI_Reduce", readLines(pi_source))
  expect_identical(calls$site, rep(paste0("midpoint-pi.c:", lines), 3))

  withr::local_seed(1)
  seed <- .Random.seed
  mpi_read_profile(file.path(job$dir, "profile"))
  expect_identical(.Random.seed, seed)
})

test_that("the library loads from a path with a space, and a site without lines is an address", {
  library <- file.path(new_job_dir(), "R library", basename(pmpi_library()))
  dir.create(dirname(library))
  file.copy(pmpi_library(), library)
  job <- run_profiled(c(compile(pi_source, "-g0"), "10"), ranks = 2, library = library)
  expect_identical(per_rank(job$profile, "MPI_Reduce"), c(1, 1))
  expect_match(job$profile$calls$site, "^a program[+]0x[0-9a-f]+$")
})

test_that("counts, bytes and traffic are exact, and the straggler is found", {
  profile <- run_profiled(compile(test_path("pmpi", "known-traffic.c")), ranks = 3)$profile
  expect_identical(per_rank(profile, "MPI_Send"), c(6, 1, 1))
  expect_identical(per_rank(profile, "MPI_Send", "bytes"), c(400, 0, 0))
  expect_identical(per_rank(profile, "MPI_Recv", "bytes"), c(0, 400, 0))
  expect_identical(per_rank(profile, "MPI_Irecv", "bytes"), rep(28, 3))
  expect_identical(per_rank(profile, "MPI_Waitall", "bytes"), rep(0, 3))
  expect_identical(per_rank(profile, "MPI_Startall", "bytes"), rep(12, 3))
  expect_identical(per_rank(profile, "MPI_Allreduce", "bytes"), rep(800, 3))
  expect_identical(per_rank(profile, "MPI_Gatherv", "bytes"), c(4, 8, 24))
  expect_identical(per_rank(profile, "MPI_Ssend", "bytes"), rep(0, 3))

  ring <- 28 + 6
  expect_equal(unname(profile$traffic), rbind(
    c(0, 400 + ring + 800 + 1000, 800 + 4 + 1000),
    c(800, 0, ring + 800 + 8),
    c(ring + 800 + 1000, 800 + 1000, 0)
  ))
  expect_identical(summary(profile)$straggler, 1L)
  expect_gt(profile$ranks$computing[[2]], 0.5)
  expect_gt(per_rank(profile, "MPI_Barrier", "waiting")[[1]], 0.25)
  expect_gt(per_rank(profile, "MPI_Test", "waiting")[[3]], 0.25)
})

test_that("spawned processes are numbered after their parent", {
  spawner <- compile(test_path("pmpi", "spawner.c"))
  for (command in list(spawner, c(spawner, "multiple"))) {
    profile <- run_profiled(command, ranks = 1)$profile
    expect_equal(unname(profile$traffic), rbind(c(0, 10, 20), c(4, 0, 0), c(4, 0, 0)))
    expect_identical(per_rank(profile, "MPI_Gather", "bytes"), c(8, 4, 4))
  }
})

test_that("MPI that R loads late and privately is recorded", {
  library <- compile(test_path("pmpi", "loaded-late.c"), c("-shared", "-fPIC"))
  code <- "dyn.load(commandArgs(TRUE)); writeLines(paste('sum', .C('sum_ranks', 0L)))"
  job <- run_profiled(c(rscript(), "-e", code, library), ranks = 2)
  expect_identical(job$output, c("sum 1", "sum 1"))
  expect_identical(per_rank(job$profile, "MPI_Allreduce", "bytes"), c(4, 4))
})

test_that("a killed job keeps a wait, a computation, and exact totals past the timeline's end", {
  program <- compile(test_path("pmpi", "busy-then-stuck.c"))
  profile <- kill_and_read_profile(start_profiled(program, ranks = 2), ranks = 2)
  expect_gt(per_rank(profile, "MPI_Recv", "waiting")[[1]], 1)
  expect_gt(profile$ranks$computing[[2]], 0.5)
  expect_identical(per_rank(profile, "MPI_Bcast"), c(0, 120000))
  expect_identical(per_rank(profile, "MPI_Bcast", "bytes"), c(0, 480000))
  expect_identical(tabulate(profile$events$rank + 1), c(1L, 100000L))
  expect_output(print(profile), "timeline of rank 1 stops at its limit of 100,000 events")
  expect_output(print(profile), "record of ranks 0-1 has no end")
})

test_that("a process without MPI is left alone", {
  dir <- new_job_dir()
  settings <- c("current", profile_environment(dir), LD_BIND_NOW = "1")
  shell <- processx::run("sh", c("-c", "cat /proc/self/maps"), env = settings)
  expect_match(shell$stdout, "librmpipp-pmpi.so", fixed = TRUE)
  expect_no_match(shell$stdout, "libmpi.so", fixed = TRUE)
  expect_identical(shell$stderr, "")
  expect_identical(dir(dir), character())
})

test_that("a folder that cannot be written is reported, and the program still runs", {
  file <- file.path(new_job_dir(), "a file")
  file.create(file)
  expect_error(profile_environment(file), "Name a writable folder", class = "rmpipp_error")

  settings <- c(RMPIPP_PROFILE = file, preload_environment(pmpi_library()))
  job <- finish_job(start_command(c(launcher(1), compile(pi_source), "1000"), env = settings))
  expect_identical(job$status, 0L)
  expect_match(job$output, "rank 0 cannot write its profile to", all = FALSE)
  expect_match(job$output, "pi is about 3.14159", all = FALSE)
})

test_that("what is preloaded already stays so", {
  withr::local_envvar(LD_PRELOAD = "libother.so")
  expect_identical(preload_environment("/r/lib.so"), c(LD_PRELOAD = "/r/lib.so:libother.so"))
  expect_error(preload_environment("/r:4/lib.so"), "colon", class = "rmpipp_error")
})
