test_that("a balanced plan hands out every element once, whatever is given back", {
  withr::local_seed(1)
  for (trial in 1:20) {
    count <- sample(0:3000, 1)
    slaves <- sample(5, 1)
    plan <- balanced_plan(count, slaves)
    done <- integer()
    while (length(index <- plan$take(rank <- sample(slaves, 1))) > 0) {
      kept <- if (runif(1) < 0.3) sample(length(index), 1) else length(index)
      if (kept < length(index)) plan$give_back(index[-seq_len(kept)], rank)
      plan$observe(rank, kept, kept * 1e-5, kept * 1e-5 + 1e-4)
      done <- c(done, index[seq_len(kept)])
    }
    expect_identical(sort(done), seq_len(count))
  }
})

test_that("batches grow for short elements only, however slow the network", {
  batch_sizes <- function(seconds, latency) {
    plan <- balanced_plan(1e5L, 2L)
    vapply(1:5, function(round) {
      count <- length(plan$take(1L))
      plan$observe(1L, count, count * seconds, count * seconds + latency)
      count
    }, 0L)
  }
  expect_identical(batch_sizes(1, 1e-4), rep(1L, 5))
  expect_gt(max(batch_sizes(1e-6, 1e-4)), 1e4)
  expect_gt(max(batch_sizes(1e-6, 0.5)), 1e4)
  # Longer elements share a batch only if their travel would take more than a fiftieth of the time.
  expect_identical(batch_sizes(0.06, 1e-4), rep(1L, 5))
  expect_identical(batch_sizes(0.06, 3e-3), c(1L, rep(2L, 4)))
  expect_identical(batch_sizes(0.2, 0.01), rep(1L, 5))
})

test_that("a batch has no more elements than there is room for, and at least one", {
  plan <- balanced_plan(1e5L, 2L)
  plan$observe(1L, 100, 1e-6, 1e-4, most = 7.5)
  expect_length(plan$take(1L), 7L)
  plan$observe(1L, 7, 1e-6, 1e-4, most = 0.1)
  expect_length(plan$take(1L), 1L)
})

test_that("the earliest of the elements that came back go out first", {
  plan <- balanced_plan(1000L, 3L)
  for (rank in 1:3) plan$observe(rank, 1, 1e-6, 1e-4)
  batches <- lapply(1:3, plan$take)
  for (rank in c(2L, 1L, 3L)) plan$give_back(batches[[rank]], rank)
  expect_identical(unlist(replicate(1000, plan$take(1L))), 1:1000)
})

test_that("a batch is overdue after twice the time that it should take", {
  plan <- balanced_plan(1000L, 2L)
  plan$observe(1L, 1, 0.05, 0.055)
  expect_equal(plan$budget(1L, 4), 0.4)
  expect_equal(plan$budget(2L, 1), 0.04)
})

test_that("what comes back goes out singly at first, and then in few batches", {
  plan <- balanced_plan(1e5L, 2L)
  plan$observe(2L, 1e4, 1e-3, 2e-3)
  batch <- plan$take(2L)
  plan$give_back(batch[-1L], 1L)
  sizes <- lengths(replicate(30, plan$take(2L), simplify = FALSE))
  expect_identical(sizes[1:4], rep(1L, 4))
  expect_gt(sum(sizes), 5e4)
})

test_that("a record replays the order in which each slave worked", {
  run <- list(ranks = c(1L, 2L, 2L, 1L), order = c(1L, 3L, 4L, 2L))
  plan <- replayed_plan(assignment_record(run), 4L, 3L, "apply.seq")
  expect_identical(lapply(1:3, plan$take), list(c(1L, 4L), 3:2, integer()))
  run$order <- c(2L, 1L, 3L, 4L)
  expect_identical(assignment_record(run), run$ranks)
})
