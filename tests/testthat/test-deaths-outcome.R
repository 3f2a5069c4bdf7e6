collectives_file <- normalizePath(test_path("collectives-under-test.R"))

test_that("a death before any collective raises on every survivor", {
  expect_in_job(slaves = 2, data = list(file = collectives_file), {
    source(file)
    mpi.bcast.Robj2slave(collectives)
    mpi.bcast.Robj2slave(repeat_collective)
    for (name in names(collectives)) {
      # A root that only sends, or a leaf, could otherwise leave as if all were well.
      root <- match(name, names(collectives)) %% 3
      eval(bquote(mpi.bcast.cmd({
        repeat_collective(.(name), 3, .(root), turns = 1)
        if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), tools::SIGKILL)
        outcome <- repeat_collective(.(name), 3, .(root), turns = 1)
      })))
      finished <- list(turns = 1, wrong = 0, ending = "finished")
      died <- list(turns = 0, wrong = 0, ending = "rmpipp_slave_died")
      expect_identical(repeat_collective(name, 3, root, turns = 1), finished, info = name)
      expect_identical(repeat_collective(name, 3, root, turns = 1), died, info = name)
      expect_identical(on_slaves(get0("outcome")), list(died, NULL), info = name)
    }
  })
})

test_that("a new R gets nothing that was meant for the dead one", {
  expect_in_job(slaves = 2, {
    die_on <- function(rank) if (mpi.comm.rank() == rank) tools::pskill(Sys.getpid(), 9)
    mpi.bcast.Robj2slave(die_on)

    mpi.send.Robj("for the old R", 2, 7)
    raised(on_slaves(die_on(2)), "rmpipp_slave_died")
    mpi.send.Robj("for the new R", 2, 7)
    expect_identical(
      on_slaves(if (mpi.comm.rank() == 2) mpi.recv.Robj(0, 7))[[2]], "for the new R"
    )

    # Both commands are given before the master can know of the death.
    mpi.bcast.cmd({
      while (!file.exists("go")) Sys.sleep(0.01)
      die_on(2)
    })
    mpi.bcast.cmd(try(mpi.reduce(1)))
    file.create("go")
    expect_equal(raised(mpi.reduce(0), "rmpipp_slave_died")$ranks, 2)
    mpi.bcast.cmd(mpi.reduce(10))
    expect_identical(mpi.reduce(0), 20)

    # A receive from a slave that dies ends, on the master and on another slave.
    mpi.bcast.cmd({
      die_on(2)
      outcome <- tryCatch(mpi.recv.Robj(2, 1), error = function(e) class(e)[[1]])
    })
    expect_equal(raised(mpi.recv.Robj(2, 1), "rmpipp_slave_died")$ranks, 2)
    expect_identical(on_slaves(get0("outcome")), list("rmpipp_slave_died", NULL))
  })
})
