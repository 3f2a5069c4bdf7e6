sample_checkpoint <- system.file("extdata", "checkpoint-v1", package = "rmpipp", mustWork = TRUE)
sample_results <- list(a = 1, b = 4, c = NULL, d = 16, e = 25)

copy_of_sample <- function() {
  folder <- new_job_dir()
  file.copy(dir(sample_checkpoint, full.names = TRUE), folder, copy.mode = FALSE)
  folder
}

test_that("a checkpoint of format 1 opens whole", {
  expect_identical(
    mpi_read_checkpoint(sample_checkpoint),
    list(results = sample_results, finished = c(TRUE, TRUE, FALSE, TRUE, TRUE))
  )
  expect_identical(mpi_read_checkpoint(sample_checkpoint, c(5, 1))$results, list(e = 25, a = 1))
  expect_error(mpi_read_checkpoint(sample_checkpoint, 6), "the map has 5 elements")
  expect_error(mpi_read_checkpoint(sample_checkpoint, 0), "`index`")
  expect_error(mpi_read_checkpoint(tempfile()), "does not exist", class = "rmpipp_checkpoint_error")
})

test_that("a checkpoint of format 1 resumes, so its hashes have kept their meaning", {
  expect_in_job(slaves = 1, data = list(folder = copy_of_sample()), {
    power <- 2
    raise <- function(x) if (x == 3 && file.exists("broken")) stop("no fit") else x^power
    x <- c(a = 1, b = 2, c = 3, d = 4, e = 5)
    expect_identical(mpi_map(x, raise, .seed = 1, .checkpoint = folder), lapply(x, raise))
  })
})

test_that("no damage to a journal gives a wrong result, and every loss is a warning", {
  withr::local_seed(1)
  folder <- copy_of_sample()
  journal <- file.path(folder, "journal")
  whole <- readBin(journal, "raw", 1e6)
  for (trial in 1:200) {
    bytes <- whole
    at <- sample(length(bytes), 1)
    is_cut <- trial %% 2 == 0
    bytes[[at]] <- xor(bytes[[at]], as.raw(sample(255, 1)))
    if (is_cut) bytes <- bytes[seq_len(at - 1)]
    writeBin(bytes, journal)
    said <- capture_warnings(saved <- mpi_read_checkpoint(folder))
    kept <- saved$finished
    is_right <- identical(unname(saved$results[kept]), unname(sample_results[kept]))
    # A cut between two records leaves a journal like that of a job that got no further.
    expect(is_right && (sum(kept) == 4 || length(said) == 1 || is_cut), paste("trial", trial))
  }
})

test_that("stored files with a damaged field are refused by name", {
  sample <- function(...) system.file("extdata", ..., package = "rmpipp")
  damaged <- function(folder, name, from, to) {
    copy <- withr::local_tempdir(.local_envir = parent.frame())
    file.copy(dir(sample(folder), full.names = TRUE), copy)
    writeLines(sub(from, to, readLines(sample(folder, name)), fixed = TRUE), file.path(copy, name))
    copy
  }
  for (to in c('%count": 5', '%s%s%s%s%s%s%n', '"count": -1', '"count": "5"', '"count": 1e99')) {
    folder <- damaged("checkpoint-v1", "manifest.json", '"count": 5', to)
    expect_error(mpi_read_checkpoint(folder), "is damaged", class = "rmpipp_checkpoint_error")
  }

  screen <- status_screen(read_job_status(sample("status-v1")), "job", with_stacks = TRUE)
  expect_match(screen, "mpi_map(): 3 of 4", fixed = TRUE, all = FALSE)
  for (from in c('"stack_age"', '"written"', '"finished"', '"host"')) {
    folder <- damaged("status-v1", "status.json", from, '"other"')
    expect_error(read_job_status(folder), "cannot be read", class = "rmpipp_error")
  }

  # In the checksum, which is all that shows some damage.
  bytes <- readBin(sample("replay-v1.rds"), "raw", 1e6)
  path <- withr::local_tempfile()
  writeBin(replace(bytes, length(bytes) - 5, !bytes[[length(bytes) - 5]]), path)
  expect_error(mpi_replay(path), "is damaged", class = "rmpipp_error")
  for (field in c("version", "FUN", "index", "seed")) {
    saveRDS(replace(readRDS(sample("replay-v1.rds")), field, "a"), path)
    expect_error(mpi_replay(path), "is damaged", class = "rmpipp_error")
  }
})
