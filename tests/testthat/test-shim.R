shim_library <- file.path(new_job_dir(), "a library")
install_rmpi_shim(shim_library)

# The library is put first inside the script, so spawned workers have to be told of it.
run_with_shim <- function(code, ranks = 1) {
  lines <- eval(bquote(script(.(substitute(code)))))[-1]
  first <- sprintf(".libPaths(c(%s, .libPaths()))", deparse(shim_library))
  job <- run_script(c(first, lines), ranks = ranks)
  expect(job$status == 0, paste(job$output, collapse = "\n"))
  expect_true("done" %in% job$output)
}

test_that("the shim replaces itself, but nothing else named Rmpi", {
  expect_identical(install_rmpi_shim(shim_library), file.path(shim_library, "Rmpi"))

  description <- file.path(new_job_dir(), "Rmpi", "DESCRIPTION")
  dir.create(dirname(description))
  writeLines("Package: Rmpi", description)
  expect_error(install_rmpi_shim(dirname(dirname(description))), "left alone")
  expect_identical(readLines(description), "Package: Rmpi")
  install_rmpi_shim(paste0(dirname(dirname(description)), "*"))
  expect_true(file.exists(description))
  expect_error(install_rmpi_shim(description), "Cannot write", class = "rmpipp_error")
})

test_that("an unedited Rmpi script runs, with its .Last function", {
  run_with_shim({
    library(Rmpi)
    .Last <- function() { # nolint: object_name_linter.
      if (is.loaded("mpi_initialize")) {
        if (mpi.comm.size(1) > 0) mpi.close.Rslaves()
        .Call("mpi_finalize", PACKAGE = "Rmpi")
        cat("done\n")
      }
    }
    stopifnot(identical(mpi.send, rmpipp::mpi.send))
    mpi.spawn.Rslaves(nslaves = 2)
    stopifnot(sum(mpi.remote.exec(Rmpi::mpi.comm.rank())) == 3)
  })
})

test_that("snow and parallel make MPI clusters that idle without spinning and stop", {
  skip_if_not_installed("snow")
  run_with_shim({
    cluster <- parallel::makeCluster(2, type = "MPI")
    stopifnot(
      unlist(parallel::clusterEvalQ(cluster, isNamespaceLoaded("rmpipp"))),
      identical(parallel::clusterApplyLB(cluster, 1:5, sqrt), lapply(1:5, sqrt))
    )
    opened <- parallel::clusterEvalQ(cluster, journal <- file(tempfile(), "w"))
    stopifnot(inherits(opened[[1]], "connection"))
    stopifnot(inherits(try(Rmpi::mpi.send.Robj(stdout(), 1, 0), silent = TRUE), "try-error"))
    cpu <- function() unlist(parallel::clusterEvalQ(cluster, sum(proc.time()[1:2])))
    before <- cpu()
    Sys.sleep(1)
    stopifnot(cpu() - before < 0.2)
    parallel::stopCluster(cluster)
    cat("done\n")
    Rmpi::mpi.quit()
  })
  run_with_shim(ranks = 3, {
    if (Rmpi::mpi.comm.rank(0) > 0) {
      snow::workLoop(snow::makeMPImaster())
    } else {
      cluster <- snow::makeMPIcluster()
      stopifnot(identical(snow::parSapply(cluster, 1:5, sqrt), sqrt(1:5)))
      snow::stopCluster(cluster)
      cat("done\n")
    }
    Rmpi::mpi.quit()
  })
})

test_that("doMPI runs on spawned and on existing ranks", {
  skip_if(!nzchar(system.file(package = "doMPI")), "doMPI is not installed")
  for (ranks in c(1, 3)) {
    run_with_shim(ranks = ranks, {
      library(doMPI)
      cluster <- startMPIcluster(2)
      registerDoMPI(cluster)
      # Large enough to be broadcast.
      table <- sqrt(1:1e5)
      stopifnot(identical(foreach(i = 1:6, .combine = c) %dopar% table[i], sqrt(1:6)))
      closeCluster(cluster)
      cat("done\n")
      mpi.quit()
    })
  }
})
