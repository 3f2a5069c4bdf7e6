algorithms <- c(
  "native", "reduce_bcast", "recursive_doubling", "ring", "rabenseifner", "two_level", "auto"
)

test_that("every algorithm gives the known answer on 16 ranks", {
  job <- run_script(ranks = 16, env = c(ALGORITHMS = toString(algorithms)), script({
    own <- 16L * mpi.comm.rank(0) + 0:15
    sums <- lapply(strsplit(Sys.getenv("ALGORITHMS"), ", ")[[1]], function(algorithm) {
      lapply(1:2, function(type) mpi.allreduce(own, type, "sum", 0, algorithm))
    })
    saveRDS(sums, sprintf("sums-%d.rds", mpi.comm.rank(0)))
    mpi.quit()
  }))
  expect_identical(job$status, 0L, info = job$output)
  wanted <- rep(list(list(1920L + 16L * 0:15, 1920 + 16 * 0:15)), length(algorithms))
  for (path in sprintf("%s/sums-%d.rds", job$dir, 0:15)) expect_identical(readRDS(path), wanted)
})

test_that("every algorithm agrees with R for any number of ranks, length and operation", {
  for (ranks in c(1, 2, 6)) {
    expect_in_job(ranks = ranks, data = list(algorithms = algorithms), {
      in_r <- function(all, op) {
        if (op %in% c("maxloc", "minloc")) {
          best <- in_r(all, substr(op, 1, 3))
          holder <- max.col(is.na(all) | !is.na(best) & all == best, "first")
          return(c(rbind(best, holder - 1)))
        }
        columns <- lapply(seq_len(ncol(all)), function(j) all[, j])
        Reduce(list(sum = `+`, prod = `*`, max = pmax, min = pmin)[[op]], columns)
      }
      set.seed(1)
      # The longest is several windows of chunks.
      for (n in c(0, 1, 5, 1000, 300001)) {
        all <- matrix(sample(c(-9:9, NA), n * mpi.comm.size(0), TRUE), n, mpi.comm.size(0))
        ops <- if (n > 1000) "sum" else c("sum", "prod", "max", "min", "maxloc", "minloc")
        for (op in ops) {
          for (type in 1:2) {
            mode <- c("integer", "double")[[type]]
            own <- as.vector(all[, mpi.comm.rank(0) + 1], mode)
            wanted <- if (n > 0) as.vector(in_r(all, op), mode) else own
            is_right <- function(name) identical(mpi.allreduce(own, type, op, 0, name), wanted)
            wrong <- Filter(Negate(is_right), algorithms)
            expect_identical(wrong, character(), info = paste(n, op, mode))
          }
        }
        expect_true(identical(own, as.double(all[, mpi.comm.rank(0) + 1])))
      }
    })
  }
})

test_that("all ranks get the same bits, and R's rules for NA, NaN and overflow hold", {
  expect_in_job(ranks = 5, data = list(algorithms = algorithms), {
    rank <- mpi.comm.rank(0)
    pick <- function(...) vapply(list(...), `[[`, ..1[[1]], rank + 1)
    set.seed(rank)
    rough <- c(rnorm(5000) * 10^sample(-8:8, 5000, TRUE), pick(c(NaN, NA, -NaN, 0, NA)))
    big <- .Machine$integer.max
    for (algorithm in algorithms) {
      reduced <- function(x, op) {
        suppressWarnings(mpi.allreduce(x, if (is.integer(x)) 1 else 2, op, 0, algorithm))
      }
      bits <- writeBin(reduced(rough, "sum"), raw())
      expect_length(unique(mpi.allgather.Robj(list(bits), 0)), 1)

      gaps <- pick(c(1, NaN, NA, 2, 3), c(1, 2, NaN, 3, 4))
      for (op in c("sum", "prod", "max", "min")) {
        expect_true(identical(reduced(gaps, op), c(NA, NaN)))
      }
      long_gaps <- c(1:20, gaps, 1:20)
      expect_true(identical(reduced(long_gaps, "sum"), c(5 * 1:20, NA, NaN, 5 * 1:20)))
      expect_true(identical(reduced(gaps, "maxloc"), c(NA, 2, NaN, 2)))
      sums <- pick(c(big, big, -big, -big, 7L), c(big, 1L, 0L, 0L, 0L), c(-big, -1L, 0L, 0L, 0L))
      expect_identical(reduced(sums, "sum"), c(7L, NA, NA))
      products <- pick(c(big, big, big, big, 0L), c(big, big, big, big, big), c(NA, 0L, 1L, 1L, 1L))
      expect_identical(reduced(products, "prod"), c(0L, NA, NA))
    }
  })
})

test_that("slaves take part in every algorithm, and \"auto\" outlives a restart", {
  expect_in_job(slaves = 2, data = list(algorithms = algorithms), {
    sums_to_three <- function(algorithm) {
      total <- bquote(mpi.allreduce(rep(1, 1e5), 2, algorithm = .(algorithm)))
      eval(bquote(mpi.bcast.cmd(.(total))))
      expect_true(identical(eval(total), rep(3, 1e5)), info = algorithm)
    }
    for (algorithm in algorithms) sums_to_three(algorithm)
    raised(on_slaves(if (mpi.comm.rank() == 1) quit("no")), "rmpipp_slave_died")
    sums_to_three("auto")

    # The slaves follow the master's option, also after the spawn.
    for (default in list("ring", NULL)) {
      options(rmpipp.allreduce = default)
      expect_identical(on_slaves(getOption("rmpipp.allreduce")), list(default, default))
      mpi.bcast.cmd(mpi.allreduce(1))
      expect_identical(mpi.allreduce(1), 3)
    }
  })
})

test_that("the option names the default algorithm, and ranks must agree on it", {
  expect_in_job(ranks = 2, {
    options(rmpipp.allreduce = c("ring", "two_level")[[mpi.comm.rank(0) + 1]])
    expect_says(raised(mpi.allreduce(1, 2, comm = 0), "rmpipp_mismatch"), "ring", "two_level")
    expect_says(raised(mpi.allreduce(1, 2, comm = 0, algorithm = "tree")), "tree", "rabenseifner")
    options(rmpipp.allreduce = "tree")
    expect_says(raised(mpi.allreduce(1, 2, comm = 0)), "`rmpipp.allreduce` must be")
  })
})
