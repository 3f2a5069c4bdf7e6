# The texts of reports are tested in tests/cpp/units. This is what R makes of them.

test_that("any bytes give valid JSON and valid messages, and faults have their fields", {
  expect_in_job(slaves = 2, env = c(LC_ALL = "C.UTF-8"), {
    set.seed(1)
    troublesome <- c(1:9, 11:12, 14:31, 34, 92, 127:130, 159:160, 191:194, 224, 237, 240, 244, 255)
    noise <- replicate(9, rawToChar(as.raw(sample(troublesome, 130, replace = TRUE))))
    text <- "tab\t \"quoted\" \\ \u00e9\u4e16\U0001F600"
    mpi.bcast.Robj2slave(noise)
    mpi.bcast.Robj2slave(text)
    on_slaves(writeLines(c(noise, text), useBytes = TRUE))
    error <- raised(mpi.recv.Robj(1, 1), "rmpipp_deadlock")
    json <- readLines(sub("log$", "json", error$log), encoding = "UTF-8")
    expect_true(all(validUTF8(json)) && jsonlite::validate(json))
    log_tail <- jsonlite::parse_json(json)$ranks[[2]]$log_tail
    expect_length(log_tail, 10)
    expect_identical(log_tail[[10]], text)
    expect_true(all(error$status$rss > 0))

    error <- raised(class = "rmpipp_slave_died", on_slaves({
      if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), tools::SIGKILL)
    }))
    expect_says(error, "\ufffd")
    expect_true(validUTF8(conditionMessage(error)))
    expect_identical(error$deaths$signal, 9L)
    expect_false(error$given_up)
  })
})

test_that("what is not known is NA in a fault", {
  expect_in_job(ranks = 2, {
    file.create("taken")
    options(rmpipp.log_dir = "taken/logs")
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 0) {
      while (!file.exists("busy")) Sys.sleep(0.02)
      options(rmpipp.timeout = 0.2)
      error <- raised(mpi.recv.Robj(1, 1, 0), "rmpipp_timeout")
      options(rmpipp.timeout = NULL)
      file.create("done")
      expect_identical(is.na(error$status$rss), c(FALSE, TRUE))
      expect_identical(error$log, NA_character_)
    } else {
      system("touch busy; until [ -e done ]; do sleep 0.05; done")
    }
  })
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
