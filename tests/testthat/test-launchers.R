expect_success_with <- function(job, ...) {
  expect(job$status == 0, paste(job$output, collapse = "\n"))
  for (line in c(...)) expect_identical(sum(endsWith(job$output, line)), 1L, label = line)
}

summing <- script({
  cat("reading\n")
  mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
  cat("sum", sum(mpi.remote.exec(stats::median(mpi.comm.rank(.comm)))), "\n")
  mpi.close.Rslaves()
  mpi.quit()
})

test_that("one script runs without mpirun, on one rank and on existing ranks", {
  for (ranks in c(0, 1, 3)) expect_success_with(run_script(summing, ranks = ranks), "sum 3 ")
})

test_that("the same script runs in an interactive R", {
  dir <- new_job_dir()
  input <- file.path(dir, "typed.R")
  writeLines(c("writeLines(format(interactive()))", summing), input)
  command <- c(file.path(R.home("bin"), "R"), "--vanilla", "--interactive", "--no-readline")
  expect_success_with(finish_job(start_command(command, dir, stdin = input)), "TRUE", "sum 3 ")
})

# The profile must decide without loading the package, and the mirror keeps back more than these.
test_that("the profile and the mirror know the variables of every launcher in the table", {
  of_all <- function(key) unique(unlist(lapply(rmpipp:::cpp_launchers(), `[[`, key)))
  condition <- parse(system.file("Rprofile", package = "rmpipp"))[[1]][[2]]
  withr::local_envvar(sapply(c(of_all("rank"), "SLURM_PROCID"), function(name) NA))
  expect_false(eval(condition))
  for (name in of_all("rank")) {
    withr::with_envvar(stats::setNames("0", name), expect_true(eval(condition), label = name))
  }
  expect_match(c(of_all("rank"), of_all("size")), rmpipp:::launchers_variables)
})

test_that("the profile adopts before the first line, and leaves any other R alone", {
  profile <- c(R_PROFILE_USER = system.file("Rprofile", package = "rmpipp"))
  start <- c(
    'cat("ranks", mpi.comm.size(1), "\\n")',
    sprintf("system2(%s, c('-e', shQuote('writeLines(search()[[2]])')))", deparse(rscript()))
  )
  shared_world <- script({
    try(mpi.remote.exec(if (mpi.comm.rank(0) == 2) quit()), silent = TRUE)
    cat(unlist(mpi.remote.exec(paste(mpi.comm.rank(0), "of", mpi.comm.size(0)))), "\n")
    mpi.bcast.cmd(mpi.send(mpi.allreduce(10, comm = 0), 2, 0, 0, comm = 0))
    cat("world", mpi.allreduce(1, comm = 0), mpi.recv(0, 2, 2, 0, comm = 0), "\n")
  })
  job <- run_script(c(start, shared_world, summing), ranks = 3, env = profile)
  expect_success_with(
    job, "ranks 3 ", "package:stats", "1 of 3 2 of 3 ", "world 21 21 ", "reading", "sum 3 "
  )
})

test_that("spawn and close can repeat, and two pools live side by side", {
  expect_in_job(limit = 300, {
    for (cycle in 1:50) {
      mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
      expect_identical(on_slaves(exists("stale")), list(FALSE))
      mpi.bcast.cmd(stale <- TRUE)
      mpi.close.Rslaves()
      expect_identical(mpi.comm.size(1), 0)
    }
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    mpi.spawn.Rslaves(nslaves = 2, comm = 3, quiet = TRUE)
    mpi.bcast.cmd(mpi.reduce(10), comm = 3)
    expect_identical(on_slaves(mpi.comm.size(.comm)), list(2L))
    expect_identical(mpi.reduce(0, comm = 3), 20)

    # One wait on both pools is hopeless if its part in either is.
    got <- list(0, 0)
    mpi.irecv(got[[1]], 2, 1, 4, comm = 1, request = 0)
    mpi.irecv(got[[2]], 2, 2, 4, comm = 3, request = 1)
    expect_identical(raised(mpi.waitall(2), "rmpipp_deadlock")$ranks, 1L)
    mpi.bcast.cmd(mpi.send(1, 2, 0, 4))
    expect_identical(raised(mpi.waitall(2), "rmpipp_deadlock")$ranks, 2L)
    mpi.bcast.cmd(mpi.send(2, 2, 0, 4), comm = 3)
    mpi.waitall(2)
    expect_identical(got, list(1, 2))

    # A death in one pool ends the wait while the other is still at work.
    mpi.irecv(got[[1]], 2, 1, 4, comm = 1, request = 0)
    mpi.irecv(got[[2]], 2, 2, 4, comm = 3, request = 1)
    mpi.bcast.cmd(while (!file.exists("told")) Sys.sleep(0.01))
    mpi.bcast.cmd(if (mpi.comm.rank(.comm) == 2) quit("no"), comm = 3)
    expect_identical(raised(mpi.waitall(2), "rmpipp_slave_died")$ranks, 2L)
    file.create("told")
    for (request in 0:1) {
      mpi.cancel(request)
      mpi.wait(request)
    }

    mpi.isend(1, 2, 1, 0, request = 0)
    mpi.irecv(0, 2, 1, 0, request = 1)
    mpi.close.Rslaves()
    expect_says(raised(mpi.waitall(2)), "closed")
    expect_true(mpi.testall(2))
    expect_identical(sum(mpi.remote.exec(mpi.comm.rank(), comm = 3)), 3L)
  })
})

test_that("a script that forgets to close ends with its own exit status", {
  start <- script({
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    mpi.bcast.cmd(file.create("ran"))
  })
  job <- run_script(start)
  expect_success_with(job)
  expect_true(file.exists(file.path(job$dir, "ran")))
  expect_identical(run_script(c(start, "quit(status = 7)"), ranks = 2)$status, 7L)
  expect_identical(run_script(c(start, "stop('oops')"), ranks = 0)$status, 1L)
})

test_that("break ends the slaves' loop, unless the command has a loop of its own", {
  expect_in_job(slaves = 2, {
    mpi.bcast.cmd(for (i in 1:9) if (i == 3) break)
    expect_identical(on_slaves(i), list(3L, 3L))
    mpi.bcast.cmd(if (mpi.comm.rank() == 2) break)
    expect_identical(raised(on_slaves(1), "rmpipp_deadlock")$ranks, 2L)
    mpi.bcast.cmd(break)
    expect_identical(mpi.comm.disconnect(1), 1L)
    expect_identical(mpi.comm.size(1), 0)
  })
})

test_that("a daemon of the caller's own gets the commands from mpi.bcast.cmd()", {
  daemon <- script({
    mpi.comm.get.parent(2)
    mpi.intercomm.merge(2, 1, 1)
    mpi.comm.disconnect(2)
    served <- 0
    repeat eval(mpi.bcast.cmd(rank = 0, comm = 1), globalenv())
    file.create(paste0("left-", served))
    mpi.comm.disconnect(1)
    mpi.quit()
  })
  like_rmpi <- script({
    mpi.comm.get.parent(2)
    mpi.intercomm.merge(2, 1, 1)
    polls <- mpi.bcast(integer(1), type = 1)
    pause <- mpi.bcast(double(1), type = 2)
    local(repeat {
      command <- mpi.bcast.cmd(nonblock = as.logical(polls), sleep = pause)
      if (identical(command, "kaerb")) break
      try(eval(command, globalenv()))
    })
  })
  job <- expect_in_job(data = list(daemon = daemon, like_rmpi = like_rmpi), {
    writeLines(like_rmpi, "like-rmpi.R")
    expect_says(raised(mpi.spawn.Rslaves("like-rmpi.R", nslaves = 1, sleep = "long")), "`sleep`")
    mpi.spawn.Rslaves("like-rmpi.R", nslaves = 1, quiet = TRUE, sleep = 0)
    expect_identical(on_slaves(list(polls, pause)), list(list(1L, 0)))
    mpi.close.Rslaves()

    writeLines(daemon, "daemon.R")
    mpi.spawn.Rslaves("daemon.R", nslaves = 1, quiet = TRUE)
    mpi.bcast.cmd(served <- served + 5)
    expect_identical(on_slaves(served), list(5))
    mpi.close.Rslaves()
  })
  expect_true(file.exists(file.path(job$dir, "left-5")))
})

test_that("only a script that begins as Rmpi's does is sent nonblock and sleep", {
  expects <- function(...) expects_rmpi_settings(file.path(dir_with(a.R = c(...)), "a.R"))
  expect_true(expects("mpi.bcast(0L, 1)", "invisible(Rmpi::mpi.bcast(type = 2L, x = 0))"))
  expect_true(expects("f <- function(x) {", "nonBlock = mpi.bcast(0L, 1); mpi.bcast(0, 2)[] }"))
  expect_true(expects("nonblock <- 0L; mpi.bcast(nonblock, 1)", "mpi.bcast(0, 2)"))
  own_data <- c("n <- mpi.bcast(0L, 1)", "tolerance <- mpi.bcast(0, 2)")
  expect_false(expects(own_data, "repeat eval(mpi.bcast.cmd(nonblock = TRUE))", "x[, 1]"))
  expect_false(expects("nonblock <- mpi.bcast(0L, 1)"))
  expect_false(expects("mpi.bcast(0, 2); mpi.bcast(0L, 1)"))
  expect_false(expects("not R ("))
})

test_that("a call after finalize is an error", {
  expect_in_job({
    mpi.barrier(0)
    mpi.finalize()
    expect_says(raised(mpi.send(1, 2, 0, 0, 0)), "finalized")
    expect_says(raised(mpi.spawn.Rslaves(nslaves = 1)), "finalized")
  })
})

test_that("rmpipp works where Rmpi has started MPI", {
  skip_without_rmpi()
  expect_success_with(run_script(c("loadNamespace('Rmpi')", summing)), "sum 3 ")
})
