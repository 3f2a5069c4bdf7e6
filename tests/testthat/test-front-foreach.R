test_that("%dopar% gives what %do% gives", {
  skip_if_not_installed("foreach")
  expect_in_job({
    library(foreach)
    library(iterators)
    registerDoRmpipp(1)
    registerDoRmpipp(2)
    expect_identical(list(getDoParName(), getDoParWorkers()), list("doRmpipp", 2L))

    offset <- 100
    shifted <- function(x) x + offset
    loops <- function(`%op%`, ...) {
      k <- 3
      times_k <- function(x) shifted(x * k)
      format.near <- function(x, ...) k
      pi <- 3
      picky <- function(i) if (i == 2) stop("bad row", call. = FALSE) else i
      list(
        foreach(i = 1:250) %op% if (i %% 2 == 0) times_k(i),
        foreach(i = integer()) %op% i,
        foreach(a = 1:3, b = c(x = 4, y = 5, z = 6), .combine = rbind) %op% c(a, b, ...),
        foreach(i = 1:300, .combine = "+", .inorder = FALSE, .init = 1, .final = sqrt) %op% i,
        foreach(i = 1:3, .combine = cbind) %:% foreach(j = 1:i, .combine = sum) %op% (i * j + k),
        foreach(i = 1:9, .combine = c) %:% when(i > 6) %op% i,
        foreach(row = iter(diag(3), by = "row"), n = icount()) %op% (row * n),
        foreach(call = expression(a + b)) %op% class(call),
        foreach(i = 1:3, .errorhandling = "remove") %op% picky(i),
        foreach(i = 1:3, .errorhandling = "pass") %op% picky(i),
        tryCatch(foreach(i = 1:3) %op% picky(i), error = conditionMessage),
        foreach(i = 1:2, .export = c("k", "offset")) %op% (get("k") + get("offset")),
        foreach(i = 1:2) %op% c(get(paste("k")), do.call(paste("times_k"), list(i))),
        foreach(i = "a.txt", .packages = "tools") %op% file_ext(i),
        foreach(i = 1) %op% format(structure(i, class = "near")),
        foreach(i = 1) %op% (function(pi) pi^2)(pi),
        foreach(i = 1:2) %op% {
          if (i == 2) pi <- 1
          pi
        },
        times(3) %op% k
      )
    }
    expect_identical(loops(`%dopar%`, 7, 8), loops(`%do%`, 7, 8))

    mpi.bcast.cmd(offset <- -1)
    expect_identical(foreach(i = 1, .noexport = "offset") %dopar% shifted(i), list(0))
    expect_says(raised(foreach(i = 1, .export = "nowhere") %dopar% i), "`nowhere`")
    beside_connection <- function() {
      connection <- file(tempfile(), "w")
      on.exit(close(connection))
      double <- function(x) 2 * x
      foreach(i = 1) %dopar% double(i)
    }
    expect_identical(beside_connection(), list(2))
    unsure <- function(i, pi = stdout()) {
      foreach(i = i) %dopar% {
        if (i == 1) pi <- 1
        pi
      }
    }
    expect_identical(unsure(1), list(1))
    expect_identical(raised(unsure(2), "rmpipp_unshippable")$path, "pi")
    escaping <- function() unsure(1, return("escaped"))
    expect_identical(escaping(), list(1))
    expect_identical(unsure(2, offset), list(100))
    mpi.bcast.cmd(own_offset <- function() offset)
    guessing <- foreach(i = 1) %dopar% {
      if (i > 0) offset <- i
      offset + own_offset()
    }
    expect_identical(guessing, list(0))
    makers <- function(c = stop("not needed")) {
      foreach(i = 1) %dopar% function() ls(parent.env(parent.env(environment())))
    }
    expect_identical(makers()[[1]](), character())
    twice <- function(x) 2 * x
    expect_identical(foreach(twice = 2) %dopar% twice(twice), list(4))
    passing <- function(...) foreach(i = 1) %dopar% sapply(i, ...)
    expect_identical(passing(shifted), list(101))

    expect_warning(class = "rmpipp_retry", values <- foreach(i = 1:5, .combine = c) %dopar% {
      if (i == 3 && dir.create("marker", showWarnings = FALSE)) quit()
      i
    })
    expect_identical(values, 1:5)
    # Each of the six deaths is told once: the first element's last in the error.
    told <- capture_warnings(error <- raised(foreach(i = 1:2) %dopar% quit(), "rmpipp_slave_died"))
    pids <- sub("(?s).*?pid ([0-9]+).*", "\\1", c(told, conditionMessage(error)), perl = TRUE)
    expect_identical(c(length(pids), length(unique(pids))), c(6L, 6L))
    expect_identical(error$index, 1L)
    values <- foreach(i = 1:3, .errorhandling = "remove") %dopar% if (i == 2) stdout() else i
    expect_identical(values, list(1L, 3L))

    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    expect_identical(foreach(i = 1:2) %dopar% mpi.comm.size(), list(2L, 2L))
    expect_says(raised(registerDoRmpipp(2)), "has 1")
  })
})

test_that("doRNG gives the same numbers as in sequence", {
  skip_if_not_installed("doRNG")
  expect_in_job(slaves = 2, {
    suppressPackageStartupMessages(library(doRNG))
    draws <- function() foreach(i = 1:20, .combine = c, .options.RNG = 1) %dorng% runif(1)
    registerDoSEQ()
    expected <- draws()
    registerDoRmpipp()
    expect_identical(draws(), expected)
    registerDoRNG(1)
    expect_identical(c(foreach(i = 1:20, .combine = c) %dopar% runif(1)), c(expected))
  })
})
