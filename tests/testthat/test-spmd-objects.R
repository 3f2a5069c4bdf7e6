test_that("each SPMD rank gets its own stream of rank 0's seed", {
  expect_in_job(ranks = 3, data = list(wanted = unlist(first_draws(3, seed = 7))), {
    rank <- mpi.comm.rank(0)
    draws <- function() mpi.allgather(runif(1), 2, double(3), comm = 0)
    mpi.setup.rngstream(7 + rank, comm = 0)
    expect_identical(draws(), wanted)
    mpi.setup.rngstream(comm = 0)
    expect_length(unique(c(draws(), wanted)), 6)
    # The others are not left waiting.
    expect_error(mpi.setup.rngstream(if (rank == 1) "seven" else 7, comm = 0), "`iseed` must be")
  })
})

test_that("a named op keeps the structure, and gives what R gives", {
  expect_in_job(ranks = 3, {
    part <- function(rank) {
      list(
        n = rank + 1L, seen = c(a = rank > 0, b = NA), none = NULL, empty = list(),
        sums = matrix(1:6 * (rank - 1.5), 2, dimnames = list(NULL, c("x", "y", "z"))),
        deep = list(list(counts = table(factor(c(rank, 2), 0:2)), long = 1:3000 + rank)),
        frame = data.frame(u = c(1, NA) * rank, v = 1:2), wait = as.difftime(rank, units = "mins")
      )
    }
    # Each leaf on its own, by R's arithmetic.
    combine <- function(op, a, b) {
      if (is.list(a)) {
        for (i in seq_along(a)) if (!is.null(a[[i]])) a[[i]] <- combine(op, a[[i]], b[[i]])
        return(a)
      }
      `attributes<-`(op(as.vector(unclass(a)) + 0L, as.vector(unclass(b)) + 0L), attributes(a))
    }
    rank <- mpi.comm.rank(0)
    own <- part(rank)
    ops <- list(sum = `+`, max = pmax, min = pmin)
    for (op in names(ops)) {
      wanted <- Reduce(function(a, b) combine(ops[[op]], a, b), lapply(0:2, part))
      expect_identical(mpi_allreduce(own, op), wanted)
    }
    expect_identical(own, part(rank))
    expect_identical(mpi_allreduce(list(rank + 1L, 0.5), "prod"), list(6L, 0.125))
    expect_identical(mpi_allreduce(NULL), NULL)
    expect_identical(mpi_allreduce(list()), list())

    large <- matrix(seq_len(2e5) / 2, 400, dimnames = list(1:400, NULL))
    expect_identical(mpi_allreduce(large), 3 * large)
    expect_identical(mpi_allreduce(list(large, large)), list(3 * large, 3 * large))
    expect_identical(large[[1]], 0.5)
    algorithms <- c("reduce_bcast", "recursive_doubling", "ring", "rabenseifner", "two_level")
    for (algorithm in c(algorithms, "auto", "native")) {
      options(rmpipp.allreduce = algorithm)
      for (numbers in list(large, c(NA, large[1:999]))) {
        expect_identical(mpi_allreduce(list(rank, rank * numbers)), list(3L, 3 * numbers))
      }
    }
  })
})

test_that("integers become doubles where they must, on all ranks alike", {
  expect_in_job(ranks = 2, {
    mixed <- list(if (mpi.comm.rank(0) == 0) 2L else 3, 2L)
    expect_identical(mpi_allreduce(mixed), list(5, 4L))
    expect_identical(mpi_allreduce(mixed, "prod"), list(6, 4L))
    expect_identical(mpi_allreduce(mixed, "max"), list(3, 2L))
    expect_identical(mpi_allreduce(mixed, "min"), list(2, 2L))
    expect_identical(mpi_allreduce(c(.Machine$integer.max, NA)), c(2^32 - 2, NA))
  })
})

test_that("ranks whose shapes differ are told where", {
  expect_in_job(ranks = 3, {
    is_odd <- mpi.comm.rank(0) == 1
    differs <- function(usual, odd, path, ...) {
      error <- raised(mpi_allreduce(if (is_odd) odd else usual), "rmpipp_mismatch")
      expect_identical(error[c("ranks", "path")], list(ranks = 1L, path = path))
      expect_says(error, sprintf("shape of `%s` in mpi_allreduce()", path), ...)
    }
    differs(
      list(a = 1, b = list(1, s = 1:2)), list(a = 1, b = list(1, s = 1:3)), "x$b$s",
      "Rank 1 has length 3", "Ranks 0,2 have length 2"
    )
    # In these the count of numbers is the same.
    differs(list(1:2, 1:3), list(1:3, 1:2), "x[[1]]")
    differs(matrix(0, 2, 3), matrix(0, 3, 2), "x", "dim (3, 2)", "dim (2, 3)")
    differs(list(a = 1, b = 2), list(b = 2, a = 1), "x", "names (b, a)")
    differs(list(t = table(letters)), list(t = table(c(letters[-26], "zz"))), "x$t", "dimnames")
    differs(c("a\nb" = 1), c("a\tb" = 1), "x")
    differs(as.difftime(1, units = "mins"), as.difftime(1, units = "secs"), "x", "units (secs)")
    differs(double(2000), integer(2000), "x", "integer", "double")
    raised(if (is_odd) mpi.allreduce(c(1, 0), comm = 0) else mpi_allreduce(1), "rmpipp_mismatch")
    raised(mpi_allreduce(1, if (is_odd) "max" else "sum"), "rmpipp_mismatch")
    raised(mpi_allreduce(1, if (is_odd) `+` else "sum"), "rmpipp_mismatch")
    expect_identical(mpi_allreduce(1), 3)
  })
})

test_that("what is not numbers is refused with its path, and nobody waits", {
  expect_in_job(ranks = 2, {
    rank <- mpi.comm.rank(0)
    own <- list(fit = list(name = if (rank == 1) "a" else 1))
    expect_says(raised(mpi_allreduce(own)), "`x$fit$name` is of type character", "a function")
    expect_says(raised(mpi_allreduce(list(factor("a")))), "`x[[1]]` is of type factor")
    wide <- structure(1, class = "integer64")
    expect_says(raised(mpi_allreduce(list(n = wide))), "`x$n` is of class integer64", "as.double")
    expect_says(raised(mpi.allreduce(wide, 2, "sum", 0)), "`x` is of class integer64")
    registerS3method("as.integer", "integer64", function(x, ...) 7L)
    expect_identical(mpi.allreduce(wide, 1, "sum", 0), 14L)
    centred <- scale(matrix(1:2 + rank), scale = FALSE)
    expect_says(raised(mpi_allreduce(centred)), "scaled:center", "other attributes")
    either <- raised(mpi_allreduce(1, if (rank == 0) "sum" else `+`))
    expect_says(either, "disagree about the op in mpi_allreduce()", "a function")
    for (op in list("mean", "maxloc", NA, c("sum", "max"))) {
      expect_says(raised(mpi_allreduce(1, op)), "`op` must be")
    }
    deep <- Reduce(function(inner, i) list(inner), 1:6000, 1)
    expect_says(raised(mpi_allreduce(deep)), "nested more than 5000")
    expect_identical(mpi_allreduce(1), 2)
  })
})

test_that("a function combines any objects in rank order, once for all ranks", {
  for (check in c("TRUE", "FALSE")) {
    expect_in_job(ranks = 3, env = c(RMPIPP_CHECK = check), {
      rank <- mpi.comm.rank(0)
      nest <- function(a, b) sprintf("(%s%s)", a, b)
      expect_identical(mpi_allreduce(letters[rank + 1], nest), "((ab)c)")
      expect_identical(mpi_allreduce(cars[rank + 1, ], rbind), cars[1:3, ])
      expect_null(mpi_allreduce(NULL, c))
      set.seed(rank)
      noisy <- mpi_allreduce(0, function(a, b) a + b + runif(1))
      expect_identical(mpi.allgather(noisy, 2, double(3), comm = 0), rep(noisy, 3))
      fail <- function(a, b) stop(errorCondition("no sum", class = "own_error"))
      expect_says(raised(mpi_allreduce(1, fail), "own_error"), "no sum")
      expect_identical(mpi_allreduce(list(a = 1L)), list(a = 3L))
    })
  }
})

for (mode in slave_modes) {
  test_that(paste("the communicator is by default that of the", mode, "slaves"), {
    expect_in_job(slaves = 2, mode = mode, {
      mpi.bcast.cmd(got <- list(mpi_allreduce(c(n = 1)), mpi_allreduce(mpi.comm.rank(), c)))
      got <- list(mpi_allreduce(c(n = 1)), mpi_allreduce(0L, c))
      expect_identical(got, list(c(n = 3), 0:2))
      expect_identical(on_slaves(got), list(got, got))
      mpi.bcast.cmd(got <- mpi_allreduce(list(1:1e5 / 2)))
      expect_identical(mpi_allreduce(list(1:1e5 / 2)), list(1:1e5 * 1.5))
      expect_identical(on_slaves(got[[1]][[1e5]]), list(1.5e5, 1.5e5))
      expect_identical(on_slaves(mpi_allreduce(1L, comm = 0)), list(2L, 2L))
      expect_says(raised(mpi_allreduce(1), "rmpipp_deadlock"), "mpi_allreduce() can never finish")
    })
  })
}
