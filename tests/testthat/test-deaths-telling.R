# A restarted slave has lost its state, so a death that nobody hears of gives wrong results later.

setting <- quote({
  die <- function() tools::pskill(Sys.getpid(), tools::SIGKILL)
  mpi.bcast.Robj2slave(die)
  dead_ranks <- function(code) raised(code, "rmpipp_slave_died")$ranks
  await_dead <- function(ranks) {
    wanted <- replace(rep("idle", mpi.comm.size() - 1), ranks, "dead")
    # This wait takes no reply, but gives a map's slaves what they fetch.
    rest <- function() rmpipp:::cpp_await(1L, double(), FALSE, 0.02, "rest", queue = 1e9)
    while (!identical(mpi_status()$state, wanted)) rest()
  }
  # Makes the master so slow that the replies come together.
  late_for <- function(ranks, code) {
    package <- asNamespace("rmpipp")
    trace("pool_await", bquote(await_dead(.(ranks))), where = package, print = FALSE)
    on.exit(untrace("pool_await", where = package))
    code
  }
})

test_that("a death is told, whatever else ends the call first", {
  expect_in_job(slaves = 3, data = list(setting = setting), {
    eval(setting)
    mixed <- function(i, signal) if (i == 1) signal("first") else if (i == 2) die() else i

    for (retries in 0:1) {
      expect_says(late_for(2, raised(mpi_map(1:3, mixed, stop, .retries = retries))), "first")
      expect_identical(dead_ranks(on_slaves(1)), 2L)
      expect_slaves_answer()
    }

    # The warning of a retry ends this map, but not before the others' results are in.
    options(warn = 2)
    error <- late_for(1, raised(mpi_map(1:3, function(i) if (i == 1) die() else i), "error"))
    options(warn = 0)
    expect_says(error, "element 1 again")
    expect_identical(error$results, list(NULL, 2L, 3L))

    all_die <- function(i) die()
    expect_identical(late_for(1:3, dead_ranks(mpi_map(1:3, all_die, .retries = 0))), 1:3)
    expect_slaves_answer()

    # A handler leaves at an element's warning.
    first <- late_for(2, tryCatch(mpi.applyLB(1:3, mixed, warning), warning = identity))
    expect_says(first, "first")
    expect_identical(dead_ranks(on_slaves(1)), 2L)
    expect_slaves_answer()

    # A handler leaves at an earlier command's warning, which comes with the death.
    mpi.bcast.cmd(if (mpi.comm.rank() == 2) {
      while (!file.exists("go")) Sys.sleep(0.01)
      warning("earlier")
    })
    mpi.bcast.cmd(if (mpi.comm.rank() == 2) die())
    file.create("go")
    expect_identical(dead_ranks(tryCatch(mpi.recv.Robj(2, 0), warning = identity)), 2L)
    expect_slaves_answer()

    expect_warning(mpi_profile(mpi.bcast.cmd(if (mpi.comm.rank() == 3) die())), "have died")
    expect_identical(dead_ranks(on_slaves(1)), 3L)
    expect_slaves_answer()
  })
})

test_that("a death is told even if nobody asks for its future's value", {
  skip_if_not_installed("future", "1.49.0")
  expect_in_job(slaves = 2, data = list(setting = setting), {
    eval(setting)
    future::plan(mpi_future)
    unread <- future::future(die())
    while (!future::resolved(unread)) Sys.sleep(0.02)
    expect_identical(dead_ranks(on_slaves(1)), 1L)

    raised(future::value(future::future(die())), "rmpipp_slave_died")
    expect_slaves_answer()

    # The next future meets the same death, and does not tell of it again.
    lost <- future::future(die())
    while (!future::resolved(lost)) Sys.sleep(0.02)
    following <- future::future(1)
    raised(future::value(lost), "rmpipp_slave_died")
    expect_identical(expect_silent(future::value(following)), 1)
  })
})

test_that("one error tells of all the deaths that have happened", {
  expect_in_job(slaves = 3, data = list(setting = setting), {
    eval(setting)
    mpi.bcast.cmd({
      if (mpi.comm.rank() > 1) die()
      try(mpi.reduce(1))
    })
    # Any call of the master's would take the news in, but the logs show the new Rs.
    logs <- Sys.glob("rmpipp-*/slave-[23].log")
    while (min(lengths(lapply(logs, readLines, warn = FALSE))) < 2) Sys.sleep(0.02)
    expect_identical(dead_ranks(mpi.reduce(0)), 2:3)
    mpi.bcast.cmd(mpi.reduce(1))
    expect_identical(mpi.reduce(0), 3)

    cluster <- mpi_cluster()
    trace("next_answer", quote(await_dead(1:3)), where = asNamespace("rmpipp"), print = FALSE)
    expect_identical(dead_ranks(parallel::clusterApplyLB(cluster, 1:3, function(i) die())), 1:3)
    expect_slaves_answer()
  })
})

test_that("setup code outlasts another slave's death, and may remove what it was shipped", {
  expect_in_job(slaves = 2, data = list(setting = setting), {
    eval(setting)
    error <- raised(class = "rmpipp_slave_died", mpi_setup({
      if (mpi.comm.rank() == 1) die()
      Sys.sleep(1.5)
      is_ready <- TRUE
    }))
    expect_says(error, "set up slave 1.")
    expect_identical(on_slaves(exists("is_ready")), list(FALSE, TRUE))

    whole <- c(10, 20)
    mpi.bcast.Robj2slave(whole)
    mpi_setup({
      mine <- whole[[mpi.comm.rank()]]
      rm(whole)
    })
    for (again in 1:2) {
      expect_identical(dead_ranks(on_slaves(if (mpi.comm.rank() == 1) die())), 1L)
      expect_identical(on_slaves(c(mine, exists("whole"))), list(c(10, 0), c(20, 0)))
    }
  })
})

test_that("a future keeps its error after MPI has ended", {
  skip_if_not_installed("future", "1.49.0")
  job <- run_script(script({
    future::plan(mpi_future, workers = 1)
    lost <- future::future(quit("no"))
    while (!future::resolved(lost)) Sys.sleep(0.02)
    mpi.finalize()
    cat(tryCatch(future::value(lost), rmpipp_slave_died = function(error) "its own error"))
  }))
  expect_prints(job, "its own error")
})

test_that("a death in setup code hides neither another slave's error nor the advice", {
  expect_in_job(slaves = 2, data = list(setting = setting), {
    eval(setting)
    error <- raised(mpi_setup(if (mpi.comm.rank() == 1) die() else stop("own")), "error")
    expect_says(error, "The code also failed on slave 2")
    expect_says(error, "own")
    error <- raised(class = "rmpipp_slave_died", mpi_setup(
      if (mpi.comm.rank() == 1) die() else mpi.recv.Robj(mpi.any.source(), 0)
    ))
    expect_says(error, "Call it again")
    expect_slaves_answer()
  })
})

test_that("a slave that a map has lost does not get the map's data back", {
  expect_in_job(slaves = 2, data = list(setting = setting), {
    eval(setting)
    large <- double(1e6)
    raised(mpi_map(1:2, function(i) if (i == 1) die() else large[[i]], .retries = 0), "error")
    expect_identical(on_slaves(length(get0(".rmpipp_job"))), list(0L, 0L))
  })
})

test_that("a close warns of an untold death, and lets the other slaves finish", {
  expect_in_job(slaves = 2, data = list(setting = setting), {
    eval(setting)
    mpi_setup(if (.restarted) Sys.sleep(600))
    mpi.bcast.cmd(if (mpi.comm.rank() == 2) die())
    await_dead(2)
    mpi.bcast.cmd({
      Sys.sleep(1.5)
      file.create("saved")
    })
    expect_warning(mpi.close.Rslaves(), "slave 2")
    expect_true(file.exists("saved"))
  })
})
