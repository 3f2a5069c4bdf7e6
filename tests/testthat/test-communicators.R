test_that("a spawned C program joins messages, broadcasts and reductions", {
  program <- compile(test_path("programs", "child.c"))
  talk <- function(program) {
    got <- list(spawned = mpi.comm.spawn(program, "0.5", nslaves = 2, intercomm = 5, quiet = TRUE))
    got$inter <- c(mpi.comm.test.inter(5), mpi.comm.size(5), mpi.comm.remote.size(5))
    mpi.bcast(3L, 1, rank = -4, comm = 5)
    got$echoes <- c(mpi.recv(0L, 1, 0, 1, 5), mpi.recv(0L, 1, 1, 1, 5))
    mpi.intercomm.merge(5, 0, 6)
    mpi.bcast(10L, 1, comm = 6)
    got$sum <- mpi.reduce(0, comm = 6)
    mpi.bcast("hello", 3, comm = 6)
    got$words <- replicate(2, mpi.recv(string(9), 3, mpi.any.source(), 2, 6))
    got$ended <- c(mpi.comm.free(6), mpi.comm.disconnect(5))
    got
  }
  environment(talk) <- globalenv()
  expected <- list(
    spawned = 2L, inter = c(1L, 1L, 2L), echoes = c(3L, 3L), sum = 15,
    words = c("hello", "hello"), ended = c(1L, 1L)
  )
  data <- list(program = program, talk = talk, expected = expected)
  expect_in_job(data = data, {
    expect_says(raised(mpi.comm.spawn("no-such-program"), "rmpipp_spawn_error"), "no-such-program")
    expect_identical(talk(program), expected)
  })
  expect_in_job(data = data, slaves = 1, {
    mpi.bcast.Robj2slave(talk)
    mpi.bcast.Robj2slave(program)
    expect_identical(on_slaves(talk(program)), list(expected))
  })
})

test_that("misused communicators and grids give errors that say why", {
  expect_in_job(ranks = 2, {
    expect_says(raised(mpi.comm.rank(1)), "mpi.spawn.Rslaves")
    expect_says(raised(mpi.comm.free(0)), "0")
    expect_says(raised(mpi.comm.free(6)), "6")
    expect_says(raised(mpi.comm.remote.size(0)), "not an intercommunicator")
    expect_says(raised(mpi.cartdim.get(0)), "not a grid")
    expect_says(raised(mpi.cart.create(0, c(2, 2), c(FALSE, FALSE))), "needs 4 ranks")
    expect_says(raised(mpi.dims.create(7, 2, c(2, 0))), "No grid of 7 ranks")
    raised(mpi.cart.create(0, 2, mpi.comm.rank(0) == 0), "rmpipp_mismatch")

    mpi.cart.create(0, 2, FALSE)
    expect_says(raised(mpi.comm.dup(0, 3)), "3", "in use")
    expect_says(raised(mpi.cart.rank(3, 2)), "outside")
    expect_says(raised(mpi.cart.shift(3, 0, 1)), "`direction`")
    expect_says(raised(mpi.cart.coords(3, 2, 1)), "`rank`")

    # Messages on one communicator cannot be received on another.
    other <- 1 - mpi.comm.rank(0)
    mpi.send(1L, 1, other, 0, 0)
    mpi.send(2L, 1, other, 0, 3)
    expect_identical(c(mpi.recv(0L, 1, other, 0, 3), mpi.recv(0L, 1, other, 0, 0)), 2:1)

    # A pending receive outlives its communicator.
    late <- 0L
    if (other == 1) {
      mpi.irecv(late, 1, 1, 0, 3, request = 0)
      mpi.comm.free(3)
      mpi.barrier(0)
      mpi.wait(0)
      expect_identical(late, 5L)
    } else {
      mpi.barrier(0)
      mpi.send(5L, 1, 0, 0, 3)
    }
  })
})

test_that("a message under way does not stall the making of a communicator", {
  expect_in_job(slaves = 2, {
    send_then_make <- function(round) {
      if (mpi.comm.rank() == 1) {
        Sys.sleep(0.01)
        mpi.send.Robj(raw(20000), 2, 1)
      }
      if (round %% 2 == 0) mpi.comm.dup(0, 3) else mpi.cart.create(0, 2, TRUE)
      mpi.comm.free(3)
      if (mpi.comm.rank() == 2) length(mpi.recv.Robj(1, 1))
    }
    mpi.bcast.Robj2slave(send_then_make)
    expect_identical(on_slaves(sapply(1:30, send_then_make))[[2]], rep(20000L, 30))
  })
})

test_that("mpi.abort() ends every rank", {
  job <- run_script(ranks = 2, script({
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 1) mpi.abort(0)
    Sys.sleep(300)
  }))
  expect_gt(job$status, 0)
})

test_that("info objects keep their settings", {
  mpi.info.create(3)
  mpi.info.set(3, "host", "first")
  mpi.info.set(3, "host", "second")
  expect_identical(mpi.info.get(3, "host", 20), "second")
  expect_identical(mpi.info.get(3, "host", 3), "sec")
  expect_null(mpi.info.get(3, "wdir", 20))
  expect_error(mpi.info.set(3, strrep("k", 36), "v"), "1 to 35 bytes", class = "rmpipp_error")
  mpi.info.free(3)
  expect_error(mpi.info.get(3, "host", 20), "mpi.info.create(3)", fixed = TRUE)
})
