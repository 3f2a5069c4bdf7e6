test_that(".splitIndices() covers the indices in blocks of nearly equal size", {
  expect_identical(.splitIndices(10, 3), list(1:3, 4:7, 8:10))
  expect_identical(.splitIndices(7, 4), list(1:2, 3L, 4:5, 6:7))
  expect_identical(.splitIndices(2, 3), list(1L, 2L, integer()))
  expect_identical(.splitIndices(10.9, 2.5), list(1:5, 6:10))
  expect_identical(.splitIndices(0, 2), list(integer(), integer()))
  sizes <- expand.grid(nx = 1:40, ncl = 1:12)
  even <- function(nx, ncl) {
    blocks <- .splitIndices(nx, ncl)
    identical(unlist(blocks), seq_len(nx)) && length(blocks) == ncl &&
      diff(range(lengths(blocks))) <= 1
  }
  expect_true(all(mapply(even, sizes$nx, sizes$ncl)))
  expect_error(.splitIndices(3, 0), "`ncl`", class = "rmpipp_error")
})

test_that("the apply family equals base R", {
  expect_in_job(slaves = 3, {
    inputs <- list(
      NULL, list(), character(), 1:2, c(a = 1.5, b = NA, 3), letters[1:7], factor(c("lo", "hi")),
      list(a = NULL, b = 1:2, NULL, list()), as.Date("2020-02-28") + 0:4, iris[1:3, ], diag(2),
      expression(a, 1 + 2), quote(f(x, y = 2)), pairlist(a = 1, 2), list2env(list(k = 1)),
      as.POSIXlt(c("2020-01-01", "2021-01-01"), "UTC"), package_version(c("1.2", "3.4")), 1:100
    )
    functions <- list(
      identity, "class", length, function(x) NULL, function(x) c(n = length(x), m = 1),
      function(x) matrix(length(x), 2, 2)
    )
    set.seed(1)
    for (x in inputs) {
      for (f in functions) {
        jobs <- sample(8, 1)
        simplify <- sample(list(TRUE, FALSE, "array"), 1)[[1]]
        use_names <- runif(1) < 0.5
        simplified <- sapply(x, f, simplify = simplify, USE.NAMES = use_names)
        expect_identical(
          list(
            mpi.applyLB(x, f), mpi.parLapply(x, f, job.num = jobs), mpi_map(x, f),
            mpi.parSapply(x, f, job.num = jobs, simplify = simplify, USE.NAMES = use_names)
          ),
          c(rep(list(lapply(x, f)), 3), list(simplified))
        )
      }
    }

    for (trial in 1:60) {
      extents <- sample(0:3, sample(2:3, 1), replace = TRUE, prob = c(1, 3, 3, 3))
      x <- array(seq_len(prod(extents)), extents)
      if (trial %% 2 == 0) dimnames(x) <- lapply(extents, function(n) letters[seq_len(n)])
      margin <- sample(length(extents), sample(length(extents), 1))
      f <- sample(list(sum, identity, as.list, function(v) v[v > 2], function(v) NULL), 1)[[1]]
      expect_identical(mpi.parApply(x, margin, f, job.num = sample(5, 1)), apply(x, margin, f))
    }
    expect_identical(mpi.iparApply(Titanic, "Sex", sum), apply(Titanic, "Sex", sum))
    m <- matrix(1:6, 3, dimnames = list(letters[1:3], c("x", "y")))
    expect_identical(mpi.parRapply(m, sum), c(a = 5L, b = 7L, c = 9L))
    expect_identical(mpi.iparRapply(as.data.frame(m), range), c(1L, 4L, 2L, 5L, 3L, 6L))
    expect_identical(mpi.parCapply(m, max), c(x = 3L, y = 6L))
    expect_identical(mpi.iparCapply(m, range), c(1L, 3L, 4L, 6L))

    twice <- function(k, ...) mpi.parReplicate(4, diag(k), ...)
    expect_identical(twice(2), replicate(4, diag(2), simplify = TRUE))
    expect_identical(twice(2, simplify = "array"), replicate(4, diag(2)))
    expect_identical(mpi.iparReplicate(0, 1), list())
    for (n in c(10 / 4, 0.07 * 100, 0.29 * 100)) {
      expect_identical(mpi.parReplicate(n, 1, job.num = 5 / 2), replicate(n, 1))
    }
    expect_says(raised(mpi.parReplicate(3, 1, job.num = 0.5)), "`job.num`", "0.5")

    forgiving <- function(i) {
      tryCatch(stop("bad row"), error = function(e) {
        if (i == 1) message(e) else warning(e)
        NA
      })
    }
    expect_warning(expect_identical(mpi.parSapply(1:2, forgiving), c(NA, NA)), "bad row")
    expect_message(expect_identical(mpi_map(1, forgiving), list(NA)), "bad row")
    expect_says(raised(mpi_map(1, function(i) message(stop("real")))), "real")
    expect_says(raised(mpi_map(1, function(i) warning(stop("real")))), "real")
    in_handler <- function(i) withCallingHandlers(message("a"), message = function(m) stop("real"))
    expect_says(raised(mpi_map(1, in_handler)), "real")
    expect_says(raised(mpi_map(1, function(i) stop(simpleCondition("odd")))), "odd")
    expect_says(raised(mpi_map(1, function(i) invokeRestart("abort"))), "restart \"abort\"")
    expect_identical(mpi.iparLapply(list(m, m), "[", , 1), lapply(list(m, m), "[", , 1))
    expect_identical(mpi.iparSapply(1, function(i, x) class(x), x = quote(a + b)), "call")
    expect_identical(mpi.iapplyLB(1:4, function(x, i, ...) i, i = NULL), vector("list", 4))
    closures <- mpi.applyLB(1:9, function(i) function() i)
    expect_identical(lapply(closures, do.call, list()), as.list(1:9))

    adder <- function(k) function(x) x + k
    z <- 2
    mpi.bcast.cmd(z <- 100)
    expect_identical(mpi.iapply(1, adder(z)), list(3))
  })
})

test_that("work goes to the slaves that Rmpi's scripts expect", {
  expect_in_job(slaves = 2, {
    rank <- function(i) mpi.comm.rank()
    expect_identical(mpi.apply(1:2, rank), list(1L, 2L))
    expect_identical(mpi.parSapply(1:5, rank), c(1L, 1L, 1L, 2L, 2L))
    expect_identical(unlist(mpi.applyLB(1:50, rank)), c(.mpi.applyLB))
    expect_identical(mpi.parSapply(1:8, rank, job.num = 4), rep(.mpi.applyLB, each = 2))
    expect_identical(unlist(mpi.applyLB(1:3, rank, apply.seq = c(2, 2, 1))), c(2L, 2L, 1L))
    expect_identical(mpi.parSapply(1:3, rank, job.num = 3, apply.seq = c(2, 2, 1)), c(2L, 2L, 1L))
    swap <- function(x) {
      mpi.send.Robj(x, 3 - mpi.comm.rank(), 1)
      mpi.recv.Robj(3 - mpi.comm.rank(), 1)
    }
    expect_identical(mpi.apply(c("a", "b"), swap), list("b", "a"))

    expect_says(raised(mpi.apply(1:3, rank)), "3 elements", "mpi.applyLB()")
    expect_says(raised(mpi.applyLB(1:3, rank, apply.seq = c(1, 2, 3))), "`apply.seq`")
    expect_says(raised(mpi.parLapply(1:3, rank, job.num = 0)), "`job.num`")
    expect_says(raised(mpi.parApply(1:3, 1, sum)), "`X`")

    set.seed(5)
    before <- .Random.seed
    mpi.setup.rngstream(1)
    expect_equal(unlist(on_slaves(runif(1))), c(0.3136978, 0.03147412), tolerance = 1e-6)

    # The slow elements come in one batch, so their slave hands the rest back.
    jumpy <- function(i) {
      if (i %in% 300:309) Sys.sleep(0.06)
      runif(1)
    }
    mpi.setup.rngstream(2)
    first <- mpi.applyLB(1:1000, jumpy)
    expect_setequal(.mpi.applyLB[300:309], 1:2)
    mpi.setup.rngstream(c(2, 5))
    expect_identical(mpi.applyLB(1:1000, jumpy, apply.seq = .mpi.applyLB), first)

    mpi.setup.rngstream(3)
    means <- mpi.parSim(5, "runif", list(min = 2, max = 3), mean, nsim = 4, run = 3, trim = 0.2)
    expect_true(is.double(means) && length(unique(means)) == 24 && all(means > 2))
    mpi.setup.rngstream(3)
    expect_identical(
      mpi.parSim(5, runif, list(2, 3), mean, nsim = 4, run = 3, sim.seq = .mpi.parSim, trim = 0.2),
      means
    )
    expect_length(mpi.parSim(5, statistic = mean, nsim = 2.5, run = 2.5), 10)
    expect_identical(dim(mpi.parSim(5, statistic = range, nsim = 3)), c(2L, 6L))
    expect_output(
      apart <- mpi.parSim(5, statistic = length, nsim = 2, slaveinfo = TRUE, simplify = FALSE),
      "slave 2 did 1 of 2 jobs"
    )
    expect_identical(apart, list(c(5L, 5L), c(5L, 5L)))
    expect_identical(.Random.seed, before)
  })
})

test_that("errors stay in their slots, and deaths are raised", {
  expect_in_job(slaves = 2, {
    check <- function(i) stop(errorCondition("bad row", class = "bad_row"))
    mpi.bcast.Robj2slave(check)
    picky <- function(i) if (i %in% c(2, 3, 6)) check(i) else i
    mpi.bcast.Robj2slave(picky)
    warnings <- capture_warnings(values <- mpi.parSapply(1:6, picky))
    expect_length(warnings, 1)
    expect_match(warnings, "elements 2-3,6 on slaves 1-2: bad row", fixed = TRUE)
    expect_identical(values[c(1, 4, 5)], list(1L, 4L, 5L))
    expect_s3_class(values[[6]], "try-error")
    expect_s3_class(attr(values[[6]], "condition"), "bad_row")
    expect_identical(attr(values[[6]], "traceback")[1:2], c("FUN(X[[i]], ...)", "check(i)"))

    expect_no_warning(mpi.applyLB(1:3, function(i) try(stop("mine"), silent = TRUE)))
    expect_warning(mpi.apply(list(warningCondition("w", class = "odd")), warning), class = "odd")
    expect_length(capture_warnings(mpi.apply(1, function(i) for (k in 1:1200) warning("w"))), 1001)
    expect_warning(values <- mpi.parApply(matrix(1:6, 3), 1, function(row) picky(row[[1]])), "2-3")
    expect_identical(values[[1]], 1L)
    endless <- function(i) Recall(i)
    expect_warning(mpi.apply(1, endless), "Element 1 failed")

    connection <- file(tempfile(), "w")
    expect_says(raised(mpi.applyLB(list(1, 2, connection), class)), "`X[[3]]` is a connection")
    opener <- function(i) if (i == 5) file(tempfile(), "w")
    error <- raised(mpi.parLapply(1:6, opener), "rmpipp_unshippable")
    expect_says(error, "could not return its result: `result[[5]]` is a connection")
    expect_identical(error[c("path", "index")], list(path = "result[[5]]", index = 5L))
    # Names that look like parts of the message are only names.
    error <- raised(mpi.applyLB(list(1, 2, "`X[[9]]` is" = connection), class))
    expect_identical(error[c("path", "index")], list(path = 'X$"`X[[9]]` is"', index = 3L))
    lonely <- function(i) if (i == 1) stop("too early") else mpi.recv.Robj(1, 1)
    expect_says(raised(mpi.apply(1:2, lonely), "rmpipp_deadlock"), "on slave 1: too early")

    # A large job is shipped by name, and removed afterwards.
    big <- as.double(1:1e6) + 0
    expect_identical(mpi.applyLB(1:5, function(i, x) x[[i]], big), as.list(big[1:5]))
    expect_length(unlist(on_slaves(ls(globalenv(), all.names = TRUE, pattern = "rmpipp_job"))), 0)

    fatal <- function(i) if (i == 5) tools::pskill(Sys.getpid(), tools::SIGKILL) else i
    expect_identical(raised(mpi.applyLB(1:9, fatal), "rmpipp_slave_died")$index, 5L)
    expect_identical(sum(mpi_status()$restarts), 1L)
    expect_identical(mpi.applyLB(1:9, identity), as.list(1:9))
  })
})

test_that("the family works with one slave, and without a supervisor", {
  for (mode in slave_modes) {
    expect_in_job(slaves = 1, mode = mode, data = list(mode = mode), {
      if (mode == "direct") expect_says(raised(mpi_map(1, sqrt, .timeout = 9)), "supervised")
      expect_identical(mpi.applyLB(1:100, sqrt), lapply(1:100, sqrt))
      expect_identical(mpi.parSapply(c(a = 1, b = 4), sqrt), c(a = 1, b = 2))
      expect_identical(mpi_map(1:3, function(i, x) x[[i]], runif(1e5) > 2), as.list(logical(3)))
    })
  }
})

test_that("a captured connection gives one warning, by the user's names", {
  expect_in_job(slaves = 3, {
    logging <- function() {
      journal <- file(tempfile(), "w")
      function(i, ...) i
    }
    paths <- function(code) sub("^`(.*)` is .*", "\\1", capture_warnings(code))
    for (ballast in list(0, runif(1e5))) {
      expect_identical(paths(mpi.applyLB(1:6, logging(), ballast)), "environment(FUN)$journal")
    }
    expect_identical(paths(mpi.apply(list(1, logging()), class)), "environment(X[[2]])$journal")
  })
})
