idle <- in_state("idle")
at_line <- function(line, ...) list(site = paste0("fit.R:", line), ...)

# The error's class and ranks, and the report up to the ranks' own entries.
show_summary <- function(job, ...) {
  error <- explained(job, ...)
  report <- readLines(error$log, encoding = "UTF-8")
  cat(class(error)[[1]], "of", rmpipp:::number_list("rank", error$ranks), "\n")
  writeLines(report[3:(grep("^rank [0-9]+[: ]", report)[[1]] - 2)])
}

reducing <- function(reduction = "sum", root = 0, type = "double", count = 1, ...) {
  fingerprint <- list(reduction = reduction, root = root, type = type, count = count)
  collecting("mpi.reduce", fingerprint, ...)
}

test_that("deadlocks are explained", {
  broadcast <- collecting("mpi.bcast", list(root = 0, type = "integer", count = 1))
  stray <- made_up_job(broadcast, idle, idle, idle, idle)
  pair <- made_up_job(
    awaiting_replies(1:3), receiving(2, where = at_line(7)), receiving(1, where = at_line(7)),
    in_state("running", "fit(x)")
  )
  chain <- made_up_job(awaiting_replies(1), receiving(2), idle)
  ring <- made_up_job(states = lapply(c(1:499, 0), receiving), has_master = FALSE)
  finished <- made_up_job(collecting(), in_state("finished"), collecting(), has_master = FALSE)
  crossed <- made_up_job(receiving(1), collecting(), collecting())
  wrong_tag <- made_up_job(receiving(1, 5, unread = list(list(from = 1, tag = 4))), idle)
  wrong_source <- made_up_job(receiving(1, 5, unread = list(list(from = 2, tag = 5))), idle, idle)
  anybody <- made_up_job(states = rep(list(receiving(any_source, -1)), 50), has_master = FALSE)
  requests <- made_up_job(receiving(1:2, quorum = "any", call = "mpi.waitany"), idle, idle)
  oneself <- made_up_job(receiving(0), idle)
  apart <- made_up_job(collecting(), collecting())
  apart$ranks[[2]]$wait$comm <- 5
  expect_match(conditionMessage(explained(apart)), "on different communicators")
  left <- made_up_job(awaiting_replies(1), in_state("finished"))
  expect_match(conditionMessage(explained(left)), "has left its loop")
  deserted <- explained(made_up_job(
    receiving(any_source, -1), receiving(0), in_state("finished"),
    has_master = FALSE
  ))
  expect_match(conditionMessage(deserted), "rank 2 has finished, and ranks 0-1 wait for each other")
  expect_identical(deserted$ranks, 2L)
  expect_snapshot({
    show_summary(stray)
    show_summary(pair)
    show_summary(chain)
    show_summary(ring)
    show_summary(finished)
    show_summary(crossed)
    show_summary(wrong_tag)
    show_summary(wrong_source)
    show_summary(anybody)
    show_summary(requests)
    show_summary(oneself)
  })
})

test_that("a rank that shares another's explanation keeps its own call and culprits", {
  pairs <- lapply(bitwXor(0:199, 1L), receiving)
  pairs[[78]]$call <- "mpi.probe"
  error <- explained(made_up_job(states = pairs, has_master = FALSE), "shared", rank = 77)
  expect_identical(error$ranks, 76L)
  expect_match(conditionMessage(error), "^mpi.probe\\(\\) can never.*Rank 77 waits for rank 76")
})

test_that("a slave's error or death is quoted as the cause", {
  error <- list(message = "object 'n' not found", traceback = c("fit(x)", "rnorm(n)"), command_id = 4)
  failed <- made_up_job(receiving(any_source), idle, in_state("idle", error = error))
  death <- list(
    rank = 2, host = "node07", pid = 9113, signal = 9, rss = 61e9, call = "fit(x)",
    log_path = "slave-2.log", log_tail = c("iteration 1", "iteration 2")
  )
  died <- made_up_job(reducing(), reducing(), in_state("dead", death = death))
  death[c("kind", "signal", "exit_status", "call")] <- list("given_up", 0, 1, "")
  given_up <- made_up_job(receiving(2), idle, in_state("dead", death = death))
  expect_snapshot({
    show_summary(failed)
    show_summary(died)
    show_summary(given_up)
  })
  expect_identical(explained(died)$deaths$signal, 9L)
  expect_false(explained(died)$given_up)
  expect_true(explained(given_up)$given_up)

  replied <- in_state("idle", error = c(error, replied = TRUE))
  expect_s3_class(explained(made_up_job(receiving(1), replied)), "rmpipp_deadlock")
  same_command <- made_up_job(awaiting_replies(2), replied, receiving(1, command_id = 4))
  expect_s3_class(explained(same_command), "rmpipp_slave_error")
})

test_that("a mismatch names the field and blames the minority", {
  odd <- function(...) made_up_job(reducing(), reducing(), reducing(...), reducing())
  tie <- made_up_job(reducing(), collecting(), has_master = FALSE)
  share <- function(operation, own, counts = NULL) {
    collecting(operation, list(root = 0, own_count = own, counts = counts))
  }
  shares <- function(operation, own) {
    made_up_job(share(operation, 1, c(1, 2, 2)), share(operation, 2), share(operation, own))
  }
  expect_snapshot({
    show_summary(odd(reduction = "max", where = at_line(9)), "mismatch")
    show_summary(odd(root = 1), "mismatch")
    show_summary(odd(type = "integer"), "mismatch")
    show_summary(odd(count = 3), "mismatch")
    show_summary(tie, "mismatch")
    show_summary(shares("mpi.gatherv", 3), "mismatch")
    show_summary(shares("mpi.scatterv", 1), "mismatch")
  })
  expect_null(explained(odd(), "mismatch"))
  expect_null(explained(shares("mpi.gatherv", 2), "mismatch"))
  expect_null(explained(shares("mpi.scatterv", 3), "mismatch"))
})

busy <- in_state(
  "running", "fit_all()",
  host = "node07", pid = 9113, cpu = 100, rss = 1.2e9,
  where = at_line(3, code = "loglik(p)", stack = c("fit_block(i)", "optim(...)", "loglik(p)")),
  recent = list(list(call = "mpi.send", detail = "to 2, tag 5", ago = 63)),
  unread = list(list(from = 0, tag = 2, bytes = 8000)),
  log_path = "slave-3.log", log_tail = c("block 1", "block 2")
)

test_that("delays name the ranks that the wait ends at", {
  states <- rep(list(reducing(rounds = list(list(number = 16)))), 501)
  states[[4]] <- busy
  large <- made_up_job(states = states)
  asleep <- made_up_job(awaiting_replies(1), in_state("running", "read(x)", without_cpu = 290))
  silent <- made_up_job(
    awaiting_replies(1:2), in_state("stopped", host = "node01", pid = 7), in_state("unreachable")
  )
  unanswered <- made_up_job(receiving(1), list(), has_master = FALSE)
  expect_snapshot({
    show_summary(large, "timeout")
    show_summary(asleep, "slow")
    show_summary(silent, "silent")
    show_summary(unanswered, "timeout")
  })
})

test_that("a report shows each rank in full, as text and as JSON", {
  error <- explained(made_up_job(awaiting_replies(1), busy, idle), "timeout")
  expect_snapshot(writeLines(readLines(error$log)))
  expect_snapshot(writeLines(readLines(sub("log$", "json", error$log))))
  expect_identical(error$status$state, c("running", "idle"))
  expect_identical(error$status$rss, c(1.2e9, NA))
})

test_that("any bytes give valid JSON and valid messages", {
  withr::local_seed(1)
  troublesome <- c(1:31, 34, 92, 127:130, 159:160, 191:194, 224, 237, 240, 244:245, 255)
  for (case in 1:40) {
    text <- rawToChar(as.raw(sample(troublesome, 30, replace = TRUE)))
    state <- in_state("running", text, host = text, log_path = text, log_tail = text, cpu = NaN)
    error <- explained(made_up_job(receiving(1), state), "timeout")
    json <- readLines(sub("log$", "json", error$log), encoding = "UTF-8")
    expect_true(all(validUTF8(c(json, conditionMessage(error)))) && jsonlite::validate(json))
  }
  text <- "tab\t \"quoted\" \\ \u00e9\u4e16\U0001F600"
  error <- explained(made_up_job(receiving(1), in_state("running", text)), "timeout")
  expect_identical(jsonlite::read_json(sub("log$", "json", error$log))$ranks[[2]]$call, text)
})

test_that("hang reports are numbered, a slow report is overwritten, and none is lost", {
  job <- made_up_job(receiving(1), busy)
  dir <- file.path(tempfile(), "job")
  for (verdict in c("timeout", "slow", "timeout", "slow")) explained(job, verdict, dir = dir)
  expect_setequal(dir(dir), outer(c("hang-1", "hang-2", "slow"), c(".log", ".json"), paste0))

  refused <- rmpipp:::cpp_explain(job, "timeout", 0, 60, file.path(dir, "slow.log", "below"))
  expect_match(refused$unsaved, "cannot write to .*Not a directory.*loglik")
  expect_identical(rmpipp:::fault_condition(refused$fault)$log, NA_character_)
})

test_that("like notices give one warning", {
  notice <- function(rank, kind = "error", message = "no data") {
    list(kind = kind, rank = rank, call = "fit(x)", message = message, traceback = "read(x)")
  }
  notices <- c(lapply(c(3L, 1L, 2L), notice), list(notice(4L, "replaced", "")))
  expect_s3_class(capture_warning(rmpipp:::raise_notices(notices)), "rmpipp_slave_warning")
  # As plain text, since versions of testthat lay out conditions differently.
  warnings <- capture_warnings(rmpipp:::raise_notices(notices))
  expect_length(warnings, 2)
  expect_snapshot(writeLines(warnings))
})
