# Runs on three ranks, and gives its results by name.
exercise <- function(comm) {
  me <- mpi.comm.rank(comm)
  shared <- buffer <- c(me, me)
  mpi.bcast(buffer, 1, 1, comm)
  day <- as.Date("2024-02-28") + me
  list(
    bcast = list(buffer, shared),
    bcast_large = sum(mpi.bcast(rep(me + 0.5, 4e5), 5, 2, comm)),
    bcast_string = mpi.bcast(if (me == 0) "na\u00efve" else string(6), 3, 0, comm),
    bcast_object = mpi.bcast.Robj(if (me == 1) iris, 1, comm),
    gatherv = mpi.gatherv(seq_len(me), 1, integer(4), 0:2, 2, comm),
    allgather = mpi.allgather(me, 2, double(3), comm),
    scatter = mpi.scatter(1:6, 1, integer(2), 1, comm),
    scatter_string = mpi.scatter("aabbcc", 3, string(2), 0, comm),
    scatterv = mpi.scatterv(1:3, 0:2, 2, double(2), 0, comm),
    scatter_object = mpi.scatter.Robj(list(NULL, cars, quote(f(x))), 2, comm),
    dates = mpi.allgather.Robj(day, comm),
    factors = mpi.allgather.Robj(factor(letters[me + 1]), comm),
    frames = mpi.gather.Robj(data.frame(me), 0, comm),
    maxloc = mpi.allreduce(c(me, -me), 2, "maxloc", comm),
    reduce = mpi.reduce(me + 1, 1, "prod", 1, comm),
    barrier = mpi.barrier(comm)
  )
}

expected_on <- function(me) {
  list(
    bcast = list(c(1L, 1L), c(me, me)),
    bcast_large = 1e6,
    bcast_string = "na\u00efve",
    bcast_object = iris,
    gatherv = if (me == 2) c(1L, 1L, 2L, 0L) else integer(4),
    allgather = c(0, 1, 2),
    scatter = 2L * me + 1:2,
    scatter_string = c("aa", "bb", "cc")[[me + 1]],
    scatterv = list(c(0, 0), c(1, 0), c(2, 3))[[me + 1]],
    scatter_object = list(NULL, cars, quote(f(x)))[[me + 1]],
    dates = as.Date("2024-02-28") + 0:2,
    factors = factor(letters[1:3]),
    frames = if (me == 0) lapply(0:2, function(me) data.frame(me)),
    maxloc = c(2, 2, 0, 0),
    reduce = if (me == 1) 6L else 0L,
    barrier = 1L
  )
}

environment(exercise) <- environment(expected_on) <- globalenv()
helpers <- list(exercise = exercise, expected_on = expected_on)

for (mode in slave_modes) {
  test_that(paste("collectives work between a master and", mode, "slaves"), {
    expect_in_job(slaves = 2, mode = mode, data = helpers, {
      mpi.bcast.Robj2slave(exercise)
      mpi.bcast.cmd(mpi.comm.dup(1, 4))
      mpi.comm.dup(1, 4)
      for (comm in c(1, 4)) {
        mpi.bcast.cmd(function(on) got <<- exercise(on), on = comm)
        expect_identical(c(list(exercise(comm)), on_slaves(got)), lapply(0:2, expected_on))
      }
      mpi.bcast.cmd(mpi.comm.free(4))
      mpi.comm.free(4)

      # A mistake on the master alone does not spoil the next collective.
      expect_says(raised(mpi.bcast(1, 9)), "`type`")
      mpi.bcast.cmd(mpi.allreduce(NA_integer_, 1))
      expect_identical(mpi.allreduce(5L, 1), NA_integer_)

      pieces <- list(NULL, cars)
      mpi.scatter.Robj2slave(pieces)
      expect_identical(on_slaves(pieces), pieces)
      expect_says(raised(mpi.scatter.Robj2slave(cars$speed)), "each of the 2 slaves")
      expect_identical(unname(lamhosts()), 0:2)
    })
  })
}

test_that("collectives work as plain MPI", {
  expect_in_job(ranks = 3, data = helpers, env = c(RMPIPP_CHECK = "FALSE"), {
    expect_identical(exercise(0), expected_on(mpi.comm.rank(0)))
    expect_says(raised(mpi.bcast(letters, 3, 0, 0)), "plain", ".Robj")
  })
})

test_that("collectives work in an SPMD job, and one rank's mistake raises on all", {
  expect_in_job(ranks = 3, data = helpers, {
    me <- mpi.comm.rank(0)
    expect_identical(exercise(0), expected_on(me))

    words <- c("a", NA, "")
    expect_identical(mpi.bcast(if (me == 0) words else string(1), 3, 0, 0), words)
    expect_identical(mpi.allgather(words, 3, string(1), 0), rep(words, 3))
    expect_identical(mpi.allgather(strrep("a", me), 3, character(3), 0), c("", "a", "aa"))
    expect_identical(mpi.scatter(letters[1:6], 3, string(1), 0, 0), letters[2 * me + 1:2])
    expect_identical(mpi.allreduce(.Machine$integer.max, 1, comm = 0), NA_integer_)
    expect_identical(mpi.allreduce(double(), comm = 0), double())
    mixed <- list(Sys.Date(), 1, quote(x))
    expect_identical(mpi.allgather.Robj(mixed[[me + 1]], 0), mixed)
    # An error that the argument's own code has handled is no failure of this rank.
    handled <- function(report) tryCatch(stop("seen"), error = function(e) length(c(report(e), 1)))
    expect_true(all(suppressMessages(mpi.allgather.Robj(handled(message), 0)) == 1))
    expect_true(all(suppressWarnings(mpi.allgather.Robj(handled(warning), 0)) > 0))

    on_one <- function(bad, good) if (me == 1) bad else good
    expect_says(raised(mpi.allreduce(on_one("a", 1), comm = 0)), "`x`")
    expect_says(raised(mpi.allreduce(on_one(0.5, 1), 1, comm = 0)), "type = 2")
    expect_says(raised(mpi.allreduce(1, op = on_one("mean", "sum"), comm = 0)), "`op`")
    expect_says(raised(mpi.allreduce(1, comm = 0, algorithm = on_one("x", "ring"))), "`algorithm`")
    expect_says(raised(mpi.bcast(1, 2, on_one(3, 0), 0)), "`rank`")
    expect_says(raised(mpi.gather(1:2, 1, integer(5), 1, 0)), "room for 5", "6")
    expect_says(raised(mpi.gatherv(1, 2, double(3), 1:2, 1, 0)), "`rcounts`")
    expect_says(raised(mpi.scatter(1:5, 1, integer(2), 1, 0)), "length 5", "6")
    expect_says(raised(mpi.scatter.Robj(list(1), 1, 0)), "each of the 3 ranks")
    raised(mpi.gather.Robj(on_one(file(tempfile(), "w"), 1), 0, 0))
    raised(mpi.bcast(double(on_one(2, 1)), 2, 0, 0), "rmpipp_mismatch")
    raised(mpi.allgatherv(double(on_one(2, 1)), 2, double(3), c(1, 1, 1), 0), "rmpipp_mismatch")
    raised(mpi.scatterv(1:6, c(2, 2, 2), 1, integer(on_one(1, 2)), 0, 0))
    expect_identical(mpi.allreduce(1, comm = 0), 3)
  })
})

test_that("collectives pass through the inner ranks of a tree", {
  # Slices of the large pieces end in the middle of their parts.
  expect_in_job(ranks = 10, env = c(RMPIPP_CHUNK_SIZE = "70001"), {
    me <- mpi.comm.rank(0)
    piece <- function(rank) list(rank, seq_len(rank %% 3 * 30000) + 0.5, letters[rank])
    pieces <- lapply(0:9, piece)
    expect_identical(mpi.allgather.Robj(list(piece(me)), 0), pieces)
    expect_identical(mpi.gather.Robj(piece(me), 9, 0, simplify = FALSE), if (me == 9) pieces)
    expect_identical(mpi.scatter(1:20, 1, integer(2), 8, 0), 2L * me + 1:2)
    expect_identical(mpi.allgatherv(seq_len(me), 1, integer(45), 0:9, 0), sequence(0:9))
    expect_identical(mpi.reduce(me %% 7L, 1, "maxloc", 4, 0), if (me == 4) c(6L, 6L) else c(0L, 0L))

    # Too long to ride, and without NA: these are MPI's own operations.
    operand <- function(rank) (seq_len(600) + rank) %% 5L - 7L
    in_r <- list(sum = `+`, prod = `*`, max = pmax, min = pmin)
    for (op in names(in_r)) {
      wanted <- Reduce(in_r[[op]], lapply(0:9, operand))
      expect_identical(mpi.allreduce(operand(me), 1, op, 0), wanted)
      expect_identical(mpi.allreduce(operand(me), 2, op, 0), as.double(wanted))
    }
    zeros <- mpi.allreduce(rep(if (me == 8) -0 else 0, 600), 2, "min", 0)
    expect_identical(1 / zeros, rep(-Inf, 600))

    # Rank 8 reports through rank 7, which computes until that has raised.
    if (me == 7) while (!file.exists("raised")) Sys.sleep(0.05)
    expect_error(mpi.allreduce(if (me == 9) "text" else 1, comm = 0), class = "rmpipp_error")
    if (me == 8) file.create("raised")
    expect_identical(mpi.allreduce(1, comm = 0), 10)
  })
})

test_that("small collectives give the same bits whether or not the ranks come together", {
  expect_in_job(ranks = 7, {
    rank <- mpi.comm.rank(0)
    set.seed(rank)
    x <- rnorm(20) * 10^sample(-8:8, 20, TRUE)
    all_kinds <- function(pause) {
      calls <- list(
        function() mpi.allreduce(x, 2, "sum", 0), function() mpi.allreduce(x, 2, "minloc", 0),
        function() mpi.reduce(x, 2, "prod", 3, 0), function() mpi.bcast(x + 0, 2, 5, 0),
        function() mpi.allgather(rank, 1, integer(7), 0),
        function() mpi.gather(x, 2, double(140), 2, 0),
        function() mpi.allgather.Robj(list(rank, letters[rank]), 0)
      )
      lapply(calls, function(call) {
        if (rank == 4) Sys.sleep(pause)
        call()
      })
    }
    apart <- all_kinds(0.05)
    expect_identical(apart[[5]], 0:6)
    expect_identical(unique(replicate(200, all_kinds(0), simplify = FALSE)), list(apart))
  })
})

test_that("a buffer that is filled in place is nobody else's", {
  expect_in_job(ranks = 2, {
    rank <- mpi.comm.rank(0)
    kept <- c(0, 0)
    box <- list(c(0, 0))
    constant <- compiler::cmpfun(function() 0)
    own <- function() kept
    for (i in 1:3) {
      expect_identical(mpi.allgather(rank + 1, 2, own(), 0), c(1, 2))
      expect_identical(mpi.allgather(rank + 1, 2, .subset2(box, 1), 0), c(1, 2))
      expect_identical(mpi.sendrecv(i, 2, 1 - rank, 0, constant(), 2, 1 - rank, 0, 0), i + 0)
    }
    expect_identical(list(kept, box, constant()), list(double(2), list(double(2)), 0))
  })
})
