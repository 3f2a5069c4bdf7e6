test_that("random programs give no miss and no false alarm", {
  withr::local_seed(3)
  seen <- c(healthy = 0, deadlocked = 0, early = 0, in_flight = 0, stale = 0)
  problems <- character()
  count <- function(what, happened) seen[[what]] <<- seen[[what]] + happened

  for (case in seq_len(as.integer(Sys.getenv("RMPIPP_TEST_PROGRAMS", "300")))) {
    size <- pick(2:5)
    history <- simulate(new_world(size, has_master = case %% 2 == 0))
    last <- length(history)
    end <- history[[last]]
    activities <- vapply(seq_len(size), function(i) simulated_state(end, i)$activity, "")
    deadlocked <- any(activities == "waiting")
    count(if (deadlocked) "deadlocked" else "healthy", 1)

    # At the end nothing moves, so all are stuck if any waits.
    expected <- if (deadlocked) seq_len(size) - 1L else integer()
    if (!identical(judge_at(history, rep(last, size)), expected)) {
      problems <- c(problems, sprintf("program %d: wrong verdict at its end", case))
    }

    for (trial in 1:16) {
      moments <- sample.int(last, if (trial <= 4) 1 else size, replace = TRUE)
      if (trial > 8) moments <- pmin(last, moments[[1]] + sample.int(6, size, replace = TRUE))
      moments <- rep_len(moments, size)
      if (trial %% 4 == 0) moments[[sample.int(size, 1)]] <- NA
      stuck <- judge_at(history, moments) + 1
      # A rank that is called stuck never gets past the step at which its state was taken.
      went_on <- vapply(stuck, function(i) history[[moments[[i]]]]$at[[i]] != end$at[[i]], NA)
      if (any(went_on) || (length(stuck) > 0 && !deadlocked)) {
        problems <- c(problems, sprintf("program %d: false alarm at %s", case, toString(moments)))
      }
      latest <- max(moments, na.rm = TRUE)
      count("early", length(stuck) > 0 && latest < last)
      count("in_flight", length(history[[latest]]$wire) > 0)
      count("stale", min(moments, na.rm = TRUE) < latest)
    }
  }
  expect_identical(problems, character())
  expect_true(all(seen >= 50), label = paste(names(seen), seen, collapse = ", "))
})

test_that("a deadlock of some is found while others work", {
  busy <- in_state("running")
  expect_identical(stuck_in(awaiting_replies(1:3), receiving(2), receiving(1), busy), 0:2)
  expect_identical(stuck_in(awaiting_replies(1:3, "any"), receiving(2), receiving(1), busy), 1:2)
  expect_identical(stuck_in(list(), collecting(), receiving(1), busy, has_master = FALSE), 1:2)
  expect_identical(stuck_in(receiving(0), busy), 0L)
})

test_that("a rank that may still act is no evidence", {
  for (activity in c("starting", "running", "stopped", "unreachable")) {
    expect_length(stuck_in(receiving(1), in_state(activity)), 0)
  }
  for (kind in c("transfer", "opaque")) {
    other <- receiving(0)
    other$wait$kind <- kind
    expect_length(stuck_in(receiving(1), other), 0)
  }
  expect_length(stuck_in(receiving(1), utils::modifyList(receiving(0), list(answered = FALSE))), 0)
})

test_that("an idle, dead or finished slave is stuck only if the master is", {
  for (activity in c("idle", "dead", "finished")) {
    expect_length(stuck_in(in_state("running"), receiving(2), in_state(activity)), 0)
    expect_identical(stuck_in(awaiting_replies(1), receiving(2), in_state(activity)), 0:2)
  }
  commanding <- receiving(1, channels = list(list(peer = 1, sent = 1)))
  expect_length(stuck_in(commanding, in_state("idle")), 0)
})

test_that("a member that has been through a collective is not missing from it", {
  # Rank 1's state is from after the barrier, and rank 0's from before the last arrival.
  ahead <- receiving(0, channels = list(list(peer = 0, sent = 1, received = 1)))
  expect_length(stuck_in(collecting(), ahead, has_master = FALSE), 0)
  ahead <- receiving(2, rounds = list(list(number = 1)))
  expect_length(stuck_in(list(), ahead, collecting(), has_master = FALSE), 0)
})

test_that("members with different rounds meet in one collective", {
  waiter <- function(round) collecting(rounds = list(list(number = round)))
  expect_length(stuck_in(waiter(3), waiter(1), waiter(2), in_state("running")), 0)
  expect_identical(stuck_in(waiter(3), waiter(1), waiter(2), in_state("idle")), 0:3)
})

test_that("a verdict covers 10,000 ranks", {
  for (shape in c("ring", "any source", "collective")) {
    expect_identical(rmpipp:::cpp_time_verdict(10000, shape)$stuck, 10000L)
  }
})
