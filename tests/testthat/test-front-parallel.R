test_that("mpi_cluster() gives what a socket cluster gives", {
  skip_if_not_installed("boot")
  # R CMD check would refuse the socket cluster its third worker.
  expect_in_job(env = c("_R_CHECK_LIMIT_CORES_" = "false"), {
    library(parallel)
    exercise <- function(cl) {
      on.exit(stopCluster(cl))
      set.seed(1)
      shift <- 5
      clusterExport(cl, "shift", environment())
      shift <- 6
      clusterExport(cl[2], "shift", environment())
      clusterSetRNGStream(cl, 1)
      m <- matrix(1:12, 4)
      setDefaultCluster(cl)
      list(
        clusterEvalQ(cl, c(shift, runif(1))), clusterCall(cl[2:3], function(x) x, quote(a + b)),
        clusterApply(cl, 1:7, function(i) if (i %% 2 == 0) i), clusterApplyLB(cl[3:2], 1:7, sqrt),
        clusterMap(cl, rep, c(a = 1, b = 2), 2:3), clusterSplit(cl, 1:10),
        clusterMap(cl, `+`, 1:9, 2, SIMPLIFY = TRUE, .scheduling = "dynamic"),
        parLapply(NULL, iris, class), parLapplyLB(cl, 1:20, `-`, chunk.size = 3),
        parSapply(cl, letters, toupper), parSapplyLB(cl, 1:5, range), parApply(cl, m, 1, rev),
        parRapply(cl, m, sum), parCapply(cl, m, sum), parLapply(cl, list(), identity),
        tryCatch(clusterApply(cl, 1:3, function(i) stop("no ", i)), error = conditionMessage),
        boot::boot(1:20, function(x, i) mean(x[i]), 30, parallel = "snow", ncpus = 3, cl = cl)$t
      )
    }
    expect_identical(exercise(mpi_cluster(3)), exercise(makePSOCKcluster(3, master = "localhost")))
    expect_equal(mpi.comm.size(1), 0)

    if (getRversion() >= "4.5") {
      cl <- makeCluster(1, type = "RMPIPP")
      expect_s3_class(cl, "rmpipp_cluster")
      stopCluster(cl)
    }
  })
})

test_that("a cluster borrows running slaves, and outlives a death", {
  expect_in_job(slaves = 2, {
    library(parallel)
    expect_says(raised(mpi_cluster(3)), "3 slaves", "has 2")
    expect_says(raised(mpi_cluster(0)), "`n`")
    cl <- mpi_cluster()
    expect_output(print(cl), "slaves 1-2")
    expect_warning(clusterCall(cl[1], as.integer, "a"), "NAs introduced")

    expect_identical(clusterEvalQ(cl, log <- file(tempfile(), "w")), list(NULL, NULL))
    compiled <- compiler::compile(quote(stop("evaluated")))
    expect_identical(clusterCall(cl[1], typeof, compiled), list("bytecode"))
    expect_identical(clusterApplyLB(cl[c(2, 1, 2)], 1:9, sqrt), lapply(1:9, sqrt))

    kept <- 1:3
    clusterExport(cl, "kept")
    fatal <- function(i) if (i == 1) tools::pskill(Sys.getpid(), tools::SIGKILL) else "stale"
    expect_identical(raised(clusterApply(cl, 1:2, fatal), "rmpipp_slave_died")$ranks, 1L)
    expect_identical(clusterEvalQ(cl, kept), list(kept, kept))
    all_fatal <- function(i) {
      Sys.sleep((i - 1) / 20)
      tools::pskill(Sys.getpid(), tools::SIGKILL)
    }
    expect_identical(raised(clusterApply(cl, 1:2, all_fatal), "rmpipp_slave_died")$ranks, 1:2)
    expect_identical(clusterEvalQ(cl, 1), list(1, 1))
    error <- raised(mpi.parLapply(1:2, all_fatal), "rmpipp_slave_died")
    expect_identical(sort(error$deaths$rank), 1:2)
    expect_says(error, "slaves 1-2 died")
    expect_identical(clusterEvalQ(cl, 1), list(1, 1))

    other <- mpi_cluster()
    joined <- structure(c(cl[1], other[2]), class = class(cl))
    expect_identical(clusterApply(joined, 1:4, sqrt), lapply(1:4, sqrt))
    expect_says(raised(clusterApplyLB(joined, 1:4, sqrt)), "different calls", "subsets")
    expect_identical(c(clusterEvalQ(cl, 0), clusterEvalQ(other, 0)), list(0, 0, 0, 0))
    raised(clusterApply(joined, 1:2, fatal), "rmpipp_slave_died")
    expect_identical(clusterEvalQ(other, 0), list(0, 0))

    connection <- file(tempfile(), "w")
    raised(clusterApply(cl, list("stale", connection), identity), "rmpipp_unshippable")
    expect_identical(clusterEvalQ(cl, 1), list(1, 1))

    stopCluster(cl)
    expect_says(raised(clusterEvalQ(cl, 1)), "stopped")
    expect_slaves_answer()
  })
})
