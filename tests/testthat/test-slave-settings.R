# Spawning comes after the settings are made, so these jobs start their slaves themselves.
for (mode in slave_modes) {
  test_that(paste("slaves take over the master's settings when they are", mode), {
    job <- run_script(ranks = if (mode == "adopted") 3 else 1, env = c(MODE = mode), script({
      dir.create("a library", showWarnings = FALSE)
      .libPaths(c("a library", .libPaths()))
      dir.create("a folder", showWarnings = FALSE)
      setwd("a folder")
      options(rmpipp.report_after = 123, rmpipp.supervise = Sys.getenv("MODE") != "direct")
      set.seed(1)
      seed <- .Random.seed
      mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)

      settings <- function() {
        options <- lapply(c("rmpipp.report_after", "rmpipp.supervise", "rmpipp.grace"), getOption)
        list(.libPaths(), getwd(), options)
      }
      mpi.bcast.Robj2slave(settings)
      slaves <- mpi.remote.exec(settings(), simplify = FALSE)
      draws <- mpi.remote.exec(runif(100), simplify = FALSE)
      saveRDS(
        list(master = settings(), slaves = slaves, draws = draws, seeds = list(seed, .Random.seed)),
        "../seen.rds"
      )
      mpi.quit()
    }))
    expect_identical(job$status, 0L)
    seen <- readRDS(file.path(job$dir, "seen.rds"))
    expect_identical(unname(seen$slaves), list(seen$master, seen$master))
    expect_identical(seen$seeds[[2]], seen$seeds[[1]])
    master_draws <- withr::with_seed(1, runif(100))
    expect_length(unique(c(unlist(seen$draws), master_draws)), 300)
  })
}

test_that("thread counts default to a slave's share of the CPUs, unless the user set them", {
  withr::local_envvar(
    OMP_NUM_THREADS = NA, OPENBLAS_NUM_THREADS = NA, MKL_NUM_THREADS = NA, SLURM_CPUS_ON_NODE = NA
  )
  host <- c(preloading("bound-ranks.c"), MKL_NUM_THREADS = "7")
  # A container's quota of CPU time is a limit too.
  count <- c("-e", "cat(rmpipp:::cpp_launch_facts()$cpus)")
  allowed <- as.integer(finish_job(start_command(c(rscript(), count), env = host))$output)
  expect_shares <- function(shares, mode, ...) {
    shares <- as.character(pmax(1, pmin(shares, allowed %/% length(shares))))
    expect_in_job(
      slaves = length(shares), mode = mode, env = c(host, ...), data = list(shares = shares),
      code = {
        expect_identical(unlist(on_slaves(Sys.getenv("OMP_NUM_THREADS"))), shares)
        expect_identical(unlist(on_slaves(Sys.getenv("OPENBLAS_NUM_THREADS"))), shares)
        expect_setequal(unlist(on_slaves(Sys.getenv("MKL_NUM_THREADS"))), "7")
      }
    )
  }
  expect_shares(c(8, 6, 6), "adopted", BOUND_TO = "0-7 8-15 16-27 16-27")
  expect_shares(c(5, 5), "supervised", SLURM_CPUS_ON_NODE = "10")
  expect_shares(c(5, 5), "direct", SLURM_CPUS_ON_NODE = "10")
})

test_that("a slave's output and errors go to its log, which is kept after a fault", {
  job <- expect_in_job(slaves = 1, {
    mpi.bcast.cmd(cat("some output\n"))
    mpi.bcast.cmd(message("a message"))
    mpi.bcast.cmd(stop("an error"))
    suppressWarnings(raised(mpi.barrier(), "rmpipp_error"))
    suppressWarnings(mpi.close.Rslaves())
  })
  logs <- dir(job$dir, "[.]log$", recursive = TRUE, full.names = TRUE)
  text <- unlist(lapply(logs[!grepl("^hang", basename(logs))], readLines))
  for (each in c("some output", "a message", "an error")) expect_match(text, each, all = FALSE)
  expect_false(any(grepl("some output", job$output)))
})
