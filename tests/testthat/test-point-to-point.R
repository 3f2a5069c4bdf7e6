for (mode in slave_modes) {
  test_that(paste("a master and", mode, "slaves exchange messages"), {
    expect_in_job(slaves = 2, mode = mode, {
      # Large messages go out before anyone is told to receive them.
      big <- as.double(seq_len(3e5))
      for (k in 1:3) mpi.send(big * k, 2, 1, k)
      mpi.bcast.cmd(if (mpi.comm.rank() == 1) {
        for (k in 3:1) mpi.send(mpi.recv(double(3e5), 2, 0, k), 2, 2, 0)
      } else {
        for (k in 1:3) mpi.send.Robj(mpi.recv(double(3e5), 2, 1, 0), 0, 4)
      })
      for (k in 3:1) expect_identical(mpi.recv.Robj(mpi.any.source(), mpi.any.tag()), big * k)
      expect_identical(mpi.get.sourcetag(), c(2L, 4L))

      mpi.send.Robj(letters, 1, 1)
      mpi.send(serialize(cars, NULL), 4, 2, 1)
      got <- on_slaves(if (mpi.comm.rank() == 2) {
        mpi.recv.Robj(0, 1)
      } else {
        mpi.probe(0, 1)
        unserialize(mpi.recv(raw(mpi.get.count(4)), 4, 0, 1))
      })
      expect_identical(got, list(letters, cars))

      swapped <- on_slaves({
        mine <- rep(mpi.comm.rank(), 1e6)
        mpi.sendrecv.replace(mine, 1, 3 - mpi.comm.rank(), 0, 3 - mpi.comm.rank(), 0)
        unique(mine)
      })
      expect_identical(swapped, list(2L, 1L))

      # A nonblocking send keeps the value that it was given.
      mpi.isend(big, 2, 1, 1, request = 0)
      mpi.isend(big, 2, 2, 1, request = 0)
      big[1] <- -1
      got <- on_slaves({
        into <- double(3e5)
        mpi.irecv(into, 2, 0, 1)
        while (!mpi.test(0)) Sys.sleep(0.001)
        into[1:2]
      })
      mpi.wait(0)
      expect_identical(got, list(c(1, 2), c(1, 2)))

      mpi.bcast.cmd(mpi.send(1:4, 1, 0, 1))
      expect_says(raised(mpi.recv(integer(2), 1, 1, 1)), "4", "2")
      expect_says(raised(mpi.recv(double(4), 2, 1, 1)), "integer")
      raised(mpi.recv.Robj(1, 1))
      expect_identical(mpi.recv(integer(4), 1, 1, 1), 1:4)
      mpi.irecv(integer(2), 1, 2, 1)
      expect_says(raised(mpi.wait(0)), "4", "2")
      expect_identical(mpi.recv(integer(4), 1, 2, 1), 1:4)
      expect_slaves_answer()
    })
  })
}

test_that("a receive fills the variable or element that was named, and no other", {
  expect_in_job({
    post <- function(x, type = 1) mpi.send(x, type, 0, 0, 0)
    keep <- c(a = 0L, b = 0L, c = 9L)
    buffer <- keep
    post(7:8)
    mpi.recv(buffer, 1, 0, 0, 0)
    expect_identical(buffer, c(a = 7L, b = 8L, c = 9L))
    expect_identical(keep, c(a = 0L, b = 0L, c = 9L))

    from_inside <- function() mpi.recv(buffer, 1, 0, 0, 0)
    post(1:3)
    from_inside()
    expect_identical(unname(buffer), 1:3)

    mpi.irecv(made_here <- integer(1), 1, 0, 0, 0)
    post(4)
    mpi.wait(0)
    post(5:7)
    mpi.recv((buffer), 1, 0, 0, 0)
    expect_identical(c(made_here, unname(buffer)), 4:7)

    state <- list(rows = list(0L, 0L, 0L))
    before <- state
    row <- 0
    for (k in 1:3) mpi.irecv(state$rows[[row <- row + 1]], 1, 0, 0, 0, request = k - 1)
    for (k in 1:3) post(10 * k)
    mpi.waitall(3)
    expect_identical(state, list(rows = list(10L, 20L, 30L)))
    expect_identical(before$rows, list(0L, 0L, 0L))
    expect_identical(row, 3)

    # A locked variable stays; an environment that it holds can still change.
    box <- list2env(list(inside = 0L))
    lockBinding("box", globalenv())
    post(5)
    mpi.recv(box$inside, 1, 0, 0, 0)
    expect_identical(box$inside, 5L)
    post(3, 2)
    expect_identical(mpi.recv(pi, 2, 0, 0, 0), 3)
    expect_gt(pi, 3.14)

    # Through `...`, `keep` is the caller's own and not the global one.
    forward <- function(...) mpi.recv(...)
    post(1)
    expect_identical((function(keep) forward(keep, 1, 0, 0, 0))(0L), 1L)
    expect_identical(keep, c(a = 0L, b = 0L, c = 9L))

    constant <- function() {
      x <- 0L
      list(x + 0L, mpi.recv(x, 1, 0, 0, 0))
    }
    for (k in 1:3) {
      post(k)
      expect_identical(constant(), list(0L, k))
    }

    # Two receives under one request number both arrive.
    one <- two <- 0L
    mpi.irecv(one, 1, 0, 0, 0)
    mpi.irecv(two, 1, 0, 0, 0)
    post(1)
    post(2)
    mpi.wait(0)
    expect_identical(c(one, two), 1:2)

    latin <- iconv("caf\u00e9", "UTF-8", "latin1")
    unmarked <- rawToChar(as.raw(0xe9))
    for (text in list("", "na\u00efve", latin, unmarked, NA_character_, character(), c("a", NA))) {
      post(text, 3)
      word <- string(1)
      mpi.recv(word, 3, 0, 0, 0)
      expect_identical(word, text)
    }
  })
})

test_that("a bad argument is an error that names it", {
  expect_in_job({
    expect_says(raised(mpi.send(1, 2, 9, 0, 0)), "`dest`", "from 0 to 0", "9")
    expect_says(raised(mpi.send(1, 2, mpi.any.source(), 0, 0)), "`dest`")
    expect_says(raised(mpi.send(1, 2, 0, mpi.any.tag(), 0)), "`tag`")
    expect_says(raised(mpi.send(sum, 2, 0, 0, 0)), "`x`", "a function")
    expect_says(raised(mpi.send(list(1:2), 2, 0, 0, 0)), "`x`")
    expect_says(raised(mpi.send(1, 2, 0, 0, 7)), "7")
    expect_says(raised(mpi.recv(double(1), 1, 0, 0, 0)), "`x`", "integer(n)")
    expect_says(raised(mpi.cancel(4)), "Request 4")
    raised(mpi.send.Robj(list(log = file(tempfile(), "w")), 0, 0, 0), "rmpipp_unshippable")
    for (bad in list(NA, NULL, -7, 1.5, "1", 1:2, 2^31, Inf, sum, quote(x))) {
      expect_says(raised(mpi.send(1, bad, 0, 0, 0)), "`type`")
      expect_says(raised(mpi.isend.Robj(1, bad, 0, 0)), "`dest`")
      expect_says(raised(mpi.recv.Robj(bad, 0, 0)), "`source`")
      expect_says(raised(mpi.iprobe(0, bad, 0)), "`tag`")
      expect_says(raised(mpi.comm.size(bad)), "`comm`")
      expect_says(raised(mpi.irecv(0, 2, 0, 0, 0, bad)), "`request`")
      expect_says(raised(mpi.get.count(1, bad)), "`status`")
      expect_says(raised(mpi.waitall(bad)), "`count`")
    }
    expect_false(mpi.iprobe(mpi.any.source(), mpi.any.tag(), 0))

    mpi.send(as.raw(1:9), 4, 0, 0, 0)
    raised(mpi.recv.Robj(0, 0, 0), "error")
    forked <- parallel::mccollect(parallel::mcparallel(raised(mpi.barrier(0))))[[1]]
    expect_says(forked, "fork")
  })
})
