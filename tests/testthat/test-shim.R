shim_library <- file.path(new_job_dir(), "a library")
install_rmpi_shim(shim_library)

# The library is put first inside the script, so spawned workers have to be told of it.
try_with_shim <- function(code, ...) {
  lines <- eval(bquote(script(.(substitute(code)))))[-1]
  first <- sprintf(".libPaths(c(%s, .libPaths()))", deparse(shim_library))
  run_script(c(first, lines), ...)
}

run_with_shim <- function(code, ...) {
  job <- eval.parent(substitute(try_with_shim(code, ...)))
  expect_exit(job, 0)
  expect_identical(sum(job$output == "done"), 1L)
  invisible(job)
}

# A copy of one of the real Rmpi's files, in a job folder.
copy_from_rmpi <- function(file, name) {
  path <- system.file(package = "Rmpi")
  skip_if(!nzchar(path) || is_shim(path), "Rmpi is not installed")
  dir <- new_job_dir()
  file.copy(file.path(path, file), file.path(dir, name))
  dir
}

shim_first <- c(R_LIBS = paste(c(shim_library, .libPaths()), collapse = ":"))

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
    stopifnot(
      identical(mpi.send, rmpipp::mpi.send),
      getNamespaceExports("Rmpi") %in% ls(asNamespace("Rmpi"), all.names = TRUE)
    )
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
    pids <- unlist(parallel::clusterEvalQ(cluster, Sys.getpid()))
    parallel::stopCluster(cluster)
    # A zombie has no such file. Hydra leaves them until the job ends.
    while (any(file.exists(file.path("/proc", pids, "exe")))) {
      Rmpi::mpi.iprobe(0, 0, comm = 0)
      Sys.sleep(0.05)
    }

    cluster <- snow::makeMPIcluster(2)
    error <- tryCatch(
      snow::clusterApplyLB(cluster, 1:4, function(i) if (i == 2) quit("no")),
      rmpipp_deadlock = identity
    )
    stopifnot(identical(error$ranks, 2L))
    snow::stopCluster(cluster)
    cat("done\n")
    Rmpi::mpi.quit()
  })
  # Rank 1 starts its worker by hand, and the shim does it for rank 2.
  run_with_shim(ranks = 3, {
    if (Rmpi::mpi.comm.rank(0) == 1) {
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

test_that("snow may spawn from rank 0, but not from every rank", {
  skip_if_not_installed("snow")
  job <- try_with_shim(ranks = 2, {
    snow::makeMPIcluster(1)
    Sys.sleep(60)
  })
  expect_gt(job$status, 0)
  expect_prints(job, "All 2 ranks run this script", "mpirun -n 1", "without a count")

  run_with_shim(ranks = 2, {
    if (Rmpi::mpi.comm.rank(0) == 0) {
      snow::stopCluster(snow::makeMPIcluster(1))
      cat("done\n")
    }
  })
})

test_that("a package that drops the error about a worker that has quit does not hide it", {
  skip_if_not_installed("snow")
  job <- run_with_shim({
    cluster <- snow::makeMPIcluster(1)
    try(snow::clusterEvalQ(cluster, quit("no")), silent = TRUE)
    cat("done\n")
  })
  expect_prints(job, "rmpipp: mpi.recv.Robj() can never finish: rank 1 has finished")
})

test_that("snow and doMPI name the profile that has taken their ranks", {
  skip_if_not_installed("snow")
  skip_if(!nzchar(system.file(package = "doMPI")), "doMPI is not installed")
  profile <- normalizePath(system.file("Rprofile", package = "rmpipp"))
  job <- run_with_shim(ranks = 2, env = c(R_PROFILE_USER = profile), {
    try(snow::makeMPIcluster(1))
    library(doMPI)
    registerDoMPI(startMPIcluster())
    try(foreach(i = 1:2) %dopar% i)
    cat("done\n")
  })
  expect_length(grep(paste("The profile", profile, "has made"), job$output, fixed = TRUE), 2)
})

test_that("under a copy of Rmpi's Rprofile, only the master runs the script", {
  dir <- copy_from_rmpi("Rprofile", ".Rprofile")
  profile <- c(shim_first, R_PROFILE_USER = file.path(dir, ".Rprofile"))
  run_with_shim(ranks = 3, dir = dir, env = profile, {
    # The profile has R go on after an error.
    options(error = NULL)
    stopifnot(
      sum(mpi.remote.exec(mpi.comm.rank(0))) == 3,
      inherits(try(mpi.recv.Robj(1, 0), silent = TRUE), "try-error"),
      identical(mpi.parSapply(1:4, sqrt), sqrt(1:4)),
      mpi.close.Rslaves() == 1,
      mpi.comm.size(1) == 0,
      identical(rmpipp::mpi_map(1:2, sqrt), lapply(1:2, sqrt))
    )
    cat("done\n")
    mpi.quit()
  })

  job <- try_with_shim(ranks = 2, dir = dir, env = profile, {
    cat("in the script\n")
    mpi.bcast.cmd(Sys.sleep(file.create("busy") * 100))
    while (!file.exists("busy")) Sys.sleep(0.02)
    quit(status = 3, runLast = FALSE)
  })
  expect_exit(job, 3)
  expect_identical(sum(job$output == "in the script"), 1L)

  run_with_shim(ranks = 2, dir = copy_from_rmpi("Rprofile", "start.R"), {
    source("start.R")
    options(error = NULL)
    mpi.close.Rslaves()
    cat("done\n")
    mpi.quit()
  })
})

test_that("a copy of Rmpi's slave script gets its settings, and Rslaves.sh runs Rmpi's demo", {
  run_with_shim(dir = copy_from_rmpi("slavedaemon.R", "mine.R"), slots = 2, {
    library(Rmpi)
    mpi.spawn.Rslaves("mine.R", nslaves = 1, nonblock = FALSE, sleep = 0.25, quiet = TRUE)
    stopifnot(identical(mpi.remote.exec(list(.nonblock, .sleep))[[1]], list(FALSE, 0.25)))
    mpi.close.Rslaves()
    shown <- capture.output(demo("masterslavePI", package = "Rmpi", echo = TRUE, ask = FALSE))
    stopifnot(any(grepl("3.14159", shown, fixed = TRUE)))
    cat("done\n")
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
