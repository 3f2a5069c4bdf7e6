holding <- quote({
  # Holds so many MB for a while, and gives when that was.
  hold <- function(mb, seconds = 0.5) {
    began <- Sys.time()
    held <- rep(1, mb * 125000)
    Sys.sleep(seconds)
    as.double(c(began, Sys.time()))
  }
  # Leaves 950 MB for elements. An idle R and its supervisor are larger under the sanitizers.
  tight_limit <- function() {
    pids <- unlist(on_slaves(c(Sys.getpid(), ps::ps_ppid())))
    lines <- unlist(lapply(sprintf("/proc/%d/smaps_rollup", pids), readLines))
    9.5e8 + 1024 * sum(as.double(gsub("\\D", "", grep("^Pss:", lines, value = TRUE))))
  }
})

test_that("a host's slaves stay within their memory, and learn how many elements fit", {
  expect_in_job(slaves = 4, data = list(holding = holding), limit = 180, {
    eval(holding)
    most_at_once <- function(spans) {
      max(vapply(spans, function(one) {
        sum(vapply(spans, function(other) other[[1]] <= one[[1]] && one[[1]] < other[[2]], NA))
      }, 0))
    }
    await <- function(names) while (!all(file.exists(names))) Sys.sleep(0.01)
    # Far from the limit, all hold their memory at once.
    together <- function(name) length(c(rep(1, 1e7), file.create(name), await(letters[1:4])))
    expect_no_warning(mpi_map(letters[1:4], together))
    on_slaves(sum(gc()))

    options(rmpipp.memory = tight_limit())
    size <- rmpipp:::format_size(getOption("rmpipp.memory"))
    said <- capture_warnings(spans <- mpi_map(rep(400, 12), hold, .retries = 0))
    expect_match(said, paste("have reached their", size, "of memory"))
    expect_length(said, 1)
    expect_lte(most_at_once(spans), 2)
    expect_lte(sum(mpi_last_map()$elements$tries), 12 + 4)

    # The fifth begins after the first, and gives way although the first grows last.
    late_growth <- function(i) {
      held <- if (i == 5) rep(1, 500 * 125000)
      file.create(paste0("holds-", i))
      await(switch(i, "holds-5", "holds-1", "holds-1", "holds-1", "grown"))
      if (i == 1) c(hold(600), file.create("grown"))
    }
    suppressWarnings(mpi_map(1:5, late_growth))
    expect_identical(mpi_last_map()$elements$tries, c(1L, 1L, 1L, 1L, 2L))

    results <- suppressWarnings(mpi_map(c(50, 2000, 50), hold, .on_error = "collect"))
    expect_identical(lengths(results), c(2L, 1L, 2L))
    refusal <- attr(results[[2]], "condition")
    expect_says(refusal, "even alone", paste("may use", size), "rmpipp.memory")
    expect_slaves_answer()
  })
})

test_that("data that slaves share counts once, and Inf turns the limit off", {
  expect_in_job(slaves = 4, data = list(holding = holding), {
    eval(holding)
    Sys.setenv(RMPIPP_MEMORY = tight_limit())
    shared <- runif(5e7)
    expect_no_warning(mpi_map(1:4, function(i) c(sum(shared), hold(40, 1))))
    expect_says(raised(mpi_map(1000, hold)), "even alone")
    options(rmpipp.memory = Inf)
    expect_no_warning(mpi_map(1000, hold))
    options(rmpipp.memory = "2G")
    expect_says(raised(mpi_map(1, hold)), "rmpipp.memory", "bytes")
    options(rmpipp.memory = NULL)
  })
})
