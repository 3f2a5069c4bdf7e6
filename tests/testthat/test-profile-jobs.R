# per_rank() is handed to jobs without the tests' environment, which cannot be saved.
helpers <- list(per_rank = `environment<-`(per_rank, globalenv()))

test_that("mpi_profile() on a master counts R calls and finds the straggler", {
  for (mode in slave_modes) {
    expect_in_job(slaves = 3, mode = mode, data = c(helpers, mode = mode), {
      draws <- rnorm(1e5)
      profile <- mpi_profile({
        mpi.bcast.Robj2slave(draws)
        for (i in 1:20) mpi.remote.exec(NULL)
        mpi.remote.exec(if (mpi.comm.rank() == 2) Sys.sleep(0.6))
        squares <- mpi.applyLB(1:30, function(i) i^2)
        mpi.bcast.cmd(for (i in 1:4) mpi.send(numeric(10), 2, 0, 1))
        for (i in 1:12) mpi.recv(numeric(50), 2, mpi.any.source(), 1)
      })
      expect_identical(squares[[30]], 900)
      expect_identical(profile$ranks$rank, 0:3)
      expect_identical(per_rank(profile, "mpi.remote.exec"), c(21, 0, 0, 0))
      expect_identical(per_rank(profile, "mpi.applyLB"), c(1, 0, 0, 0))
      expect_identical(per_rank(profile, "mpi.send"), c(0, 4, 4, 4))
      expect_identical(per_rank(profile, "mpi.send", "bytes"), c(0, 320, 320, 320))
      expect_identical(per_rank(profile, "mpi.recv", "bytes"), c(960, 0, 0, 0))
      expect_equal(per_rank(profile, "mpi.bcast.Robj2slave", "bytes")[[1]], 8e5, tolerance = 0.01)
      expect_false("mpi_profile" %in% profile$calls$call)

      ranks <- profile$ranks
      expect_equal(ranks$computing + ranks$mpi_seconds, ranks$seconds)
      expect_equal(ranks$serializing + ranks$transferring + ranks$waiting, ranks$mpi_seconds)
      expect_true(all(ranks$serializing > 0))
      expect_gt(ranks$computing[[3]], 0.59)
      expect_gt(min(ranks$waiting[-3]), 0.3)
      expect_identical(summary(profile)$straggler, 2L)
      expect_identical(summary(profile)$largest$object, "draws")

      shipped <- mpi_profile(mpi.bcast.Robj2slave(draws))
      bytes <- per_rank(shipped, "mpi.bcast.Robj2slave", "bytes")[[1]]
      expect_equal(unname(shipped$traffic), rbind(c(0, bytes, bytes, bytes), 0, 0, 0))
      expect_identical(per_rank(shipped, "(slave loop)", "bytes"), c(0, bytes, bytes, bytes))

      # Calls are named as the user wrote them, whatever they are built on.
      built <- mpi_profile({
        mpi.parMM(diag(3), diag(3))
        mpi_tune(sizes = 1, trials = 1)
        mpi_map(1:3, function(i) draws[[i]])
      })
      expect_setequal(built$calls$call, c("mpi.parMM", "mpi_tune", "mpi_map", "(slave loop)"))
      expect_identical(per_rank(built, "mpi_tune"), rep(1, 4))
      # Only a supervisor keeps what has been shipped, for a map to use.
      sent_again <- if (mode == "direct") "draws" else NA_character_
      expect_identical(summary(built)$largest$object, sent_again)

      late <- mpi_profile(mpi.bcast.cmd(if (mpi.comm.rank() == 3) Sys.sleep(0.6)))
      expect_gt(late$ranks$waiting[[2]], 0.3)

      quiet <- mpi_profile(NULL)
      expect_identical(sum(quiet$calls$count, quiet$calls$bytes, quiet$traffic), 0)
    })
  }
})

test_that("mpi_profile() survives an error, nesting, a death and closing", {
  expect_in_job(slaves = 2, {
    expect_error(mpi_profile(stop("mine")), "mine")
    expect_says(raised(mpi_profile(mpi_profile(1))), "running already")
    expect_says(raised(mpi_profile()), "`expr` is missing")
    expect_match(
      on_slaves(tryCatch(mpi_profile(1), error = conditionMessage))[[1]], "Call it on the master"
    )
    expect_warning(
      profile <- mpi_profile(raised(on_slaves(if (mpi.comm.rank() == 1) quit("no", 3)))),
      "lacks the slaves"
    )
    expect_identical(profile$ranks$rank, c(0L, 2L))
    expect_identical(mpi_profile(expect_slaves_answer())$ranks$rank, 0:2)
    expect_warning(mpi_profile(mpi.close.Rslaves()), "lacks the slaves")
  })
})

test_that("mpi_profile() covers the slaves that mpi_map() has started, or says that it cannot", {
  expect_in_job(slots = 3, {
    expect_warning(mpi_profile(mpi_map(1:2, sqrt)), "slaves that were started inside")
    expect_identical(expect_silent(mpi_profile(mpi_map(1:2, sqrt)))$ranks$rank, 0:2)
  })
})

test_that("mpi_profile() in an SPMD job gives every rank exact bytes and traffic", {
  expect_in_job(ranks = 3, data = helpers, {
    rank <- mpi.comm.rank(0)
    profile <- mpi_profile({
      if (rank == 1) Sys.sleep(0.5)
      for (i in 1:10) mpi.allreduce(numeric(100), 2, comm = 0)
      mpi.bcast(integer(1000), 1, rank = 2, comm = 0)
      buffer <- numeric(9)
      mpi.irecv(buffer, 2, (rank + 2) %% 3, 0, comm = 0, request = 0)
      mpi.send(numeric(5), 2, (rank + 1) %% 3, 0, comm = 0)
      mpi.wait(0)
      mpi.reduce(mpi.allreduce(1L, 1, comm = 0), 1, dest = 0, comm = 0)
    })
    expect_identical(per_rank(profile, "mpi.allreduce"), rep(11, 3))
    expect_identical(per_rank(profile, "mpi.allreduce", "bytes"), rep(8004, 3))
    expect_identical(per_rank(profile, "mpi.reduce"), rep(1, 3))
    expect_identical(per_rank(profile, "mpi.bcast", "bytes"), rep(4000, 3))
    expect_identical(per_rank(profile, "mpi.irecv", "bytes"), rep(40, 3))
    expect_identical(per_rank(profile, "mpi.wait", "bytes"), rep(0, 3))
    expect_identical(per_rank(profile, "mpi.barrier"), rep(0, 3))
    expect_equal(
      unname(profile$traffic),
      8004 * (1 - diag(3)) + rbind(c(0, 40, 0), c(4, 0, 40), c(4044, 4000, 0))
    )
    expect_identical(summary(profile)$straggler, 1L)
    expect_gt(min(profile$ranks$waiting[-2]), 0.3)

    named <- mpi_profile(mpi.bcast.Robj(buffer, comm = 0))
    expect_identical(summary(named)$largest$object, "buffer")
  })
})

test_that("RMPIPP_PROFILE records an unedited script by line, through forks and a restart", {
  job <- run_script(env = c(RMPIPP_PROFILE = "my profile"), c(
    "library(rmpipp)",
    "mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)",
    "first <- function() mpi.remote.exec(setwd(tempdir()))",
    "second <- function() mpi.remote.exec(setwd(tempdir()))",
    "for (i in 1:3) { first(); second(); second() }",
    "mpi.bcast.cmd(mpi.barrier(comm = 1))",
    "mpi.barrier()",
    "parallel::mclapply(1:2, sqrt, mc.cores = 2)",
    "mpi.remote.exec(Sys.sleep(2)) # a slave that is killed loses its last second",
    "try(mpi.remote.exec(if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), 9)))",
    "mpi.remote.exec(1)",
    "mpi.close.Rslaves()",
    "mpi.quit()"
  ))
  profile <- expect_silent(mpi_read_profile(file.path(job$dir, "my profile")))
  count_at <- function(line) profile$calls$count[profile$calls$site %in% paste0("script.R:", line)]
  expect_identical(lapply(2:7, count_at), list(1, 3, 6, numeric(), c(1, 1, 1), 1))
  expect_identical(profile$processes$role, c("master", rep("slave", 3)))
  expect_identical(profile$processes$finished, c(TRUE, TRUE, FALSE, TRUE))
})

test_that("an rmpipp job under the PMPI library is recorded once, by its R calls", {
  for (ranks in c(1, 3)) {
    dir <- new_job_dir()
    lines <- script({
      mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
      mpi.remote.exec(1)
      mpi.quit()
    })
    run_script(lines, ranks, env = profile_environment(dir))
    profile <- expect_silent(mpi_read_profile(dir))
    expect_identical(per_rank(profile, "mpi.remote.exec"), c(1, 0, 0))
    expect_no_match(profile$calls$call, "^MPI_")
    expect_true(all(profile$processes$finished))
  }
})

test_that("plain ranks, and those of a spawned script, are numbered as in the whole job", {
  job <- run_script(ranks = 2, env = c(RMPIPP_PROFILE = "profile", RMPIPP_CHECK = "0"), script({
    mpi.bcast(1, 2, rank = 1, comm = 0)
  }))
  profile <- expect_silent(mpi_read_profile(file.path(job$dir, "profile")))
  expect_equal(unname(profile$traffic), rbind(0, c(8, 0)))

  job <- run_script(env = c(RMPIPP_PROFILE = "profile"), script({
    is_child <- length(commandArgs(TRUE)) > 0
    if (is_child) mpi.comm.get.parent(2)
    if (!is_child) mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), c("script.R", "child"), 2)
    mpi.intercomm.merge(2, is_child, 1)
    mpi.bcast(1, 2)
    if (is_child) mpi.bcast(1L, 1, comm = 0)
    mpi.comm.free(1)
    mpi.comm.disconnect(2)
    mpi.quit()
  }))
  profile <- expect_silent(mpi_read_profile(file.path(job$dir, "profile")))
  expect_equal(unname(profile$traffic), rbind(c(0, 8, 8), c(0, 0, 4), 0))
})

test_that("a killed SPMD job shows who computed and who waited, and where", {
  job <- start_script(ranks = 2, env = c(RMPIPP_PROFILE = "profile"), script({
    if (mpi.comm.rank(0) == 1) Sys.sleep(600)
    mpi.barrier(0)
  }))
  profile <- kill_and_read_profile(job, ranks = 2)
  expect_identical(profile$calls$site, "script.R:3")
  expect_gt(profile$ranks$waiting[[1]], 1)
  expect_gt(profile$ranks$computing[[2]], 1.4)
})

test_that("a folder that cannot be written does not stop the job", {
  job <- run_script(env = c(RMPIPP_PROFILE = "script.R"), script({
    print(mpi.allreduce(41, 2, comm = 0) + 1)
  }))
  expect_match(job$output, "rank 0 cannot write its profile", all = FALSE)
  expect_match(job$output, "42", all = FALSE)
})
