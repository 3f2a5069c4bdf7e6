test_that(".reduce and .on_result take results as they come, also across a resume", {
  expect_in_job(slaves = 3, {
    late_start <- function(i) {
      if (i == 1) Sys.sleep(0.3)
      if (i == 9 && file.exists("broken")) stop("no fit")
      letters[[i]]
    }
    word <- paste(letters[1:12], collapse = "")
    expect_identical(mpi_map(1:12, late_start, .reduce = paste0), word)
    expect_identical(mpi_map(1:12, late_start, .reduce = "paste0", .init = ">"), paste0(">", word))
    expect_identical(mpi_map(list(), sqrt, .reduce = c, .init = 5), 5)
    expect_identical(
      mpi_map(1:2, function(i) NULL, .reduce = list, .init = NULL), list(list(NULL, NULL), NULL)
    )

    seen <- integer()
    shout <- function(value, index) {
      seen <<- c(seen, index)
      toupper(value)
    }
    expect_identical(mpi_map(1:12, late_start, .on_result = shout), as.list(LETTERS[1:12]))
    expect_setequal(seen, 1:12)

    map <- function() {
      mpi_map(1:12, late_start, .reduce = paste0, .on_result = shout, .checkpoint = "saved")
    }
    file.create("broken")
    expect_identical(raised(map())$index, 9L)
    unlink("broken")
    seen <- integer()
    expect_identical(map(), toupper(word))
    expect_identical(sort(seen), 1:12)
    expect_identical(mpi_read_checkpoint("saved")$results, as.list(letters[1:12]))

    expect_says(raised(mpi_map(1:3, sqrt, .init = 0)), "`.init` needs `.reduce`")
    expect_says(raised(mpi_map(1:3, sqrt, .reduce = function(x) x)), "two arguments")
    expect_error(mpi_map(1:3, sqrt, .on_result = function(...) stop("mine")), "mine")
    expect_slaves_answer()
  })
})

test_that("few results wait behind a slow element, however fast the others come", {
  expect_in_job(slaves = 3, env = c(RMPIPP_BUFFER = "8000000"), {
    # The sum of 200 results of a MiB each, and how many came before the first.
    sum_up <- function(wrap, unwrap) {
      block <- function(i) {
        if (i == 1) Sys.sleep(2)
        wrap(rep(as.double(i), 2^17))
      }
      arrived <- 0
      waiting <- NULL
      count <- function(value, index) {
        if (index == 1) waiting <<- arrived
        arrived <<- arrived + 1
        value
      }
      add <- function(total, value) total + unwrap(value)
      total <- mpi_map(1:200, block, .reduce = add, .init = 0, .on_result = count)
      expect_identical(total, rep(20100, 2^17))
      waiting
    }
    # 7 fit the budget, and the two other slaves each have a batch of 2 at most on its way.
    expect_lte(sum_up(identity, identity), 11)
    expect_lte(sum_up(function(x) list2env(list(x = x), parent = emptyenv()), function(e) e$x), 11)
  })
})

test_that("results count at the size that .on_result gives them", {
  expect_in_job(slaves = 2, env = c(RMPIPP_BUFFER = "8000000"), {
    arrived <- integer()
    widen <- function(value, index) {
      arrived <<- c(arrived, index)
      rep(as.double(value), 2^17)
    }
    late_start <- function(i) {
      if (i == 1) Sys.sleep(2)
      i
    }
    total <- mpi_map(1:100, late_start, .reduce = `+`, .on_result = widen)
    expect_identical(total, rep(5050, 2^17))
    # 7 fit the budget, a batch of 3 has come, and the next has gone out meanwhile.
    expect_lte(match(1L, arrived) - 1, 13)

    # Each of these fills the budget, but none stays: the first can wait for the last.
    large <- function(i) {
      while (i == 1 && !file.exists("last")) Sys.sleep(0.01)
      rep(as.double(i), 2^20)
    }
    shrink <- function(value, index) {
      if (index == 6) file.create("last")
      value[[1L]]
    }
    expect_identical(mpi_map(1:6, large, .reduce = `+`, .on_result = shrink), 21)
  })
})

test_that("foreach combines as results arrive, and reads its iterator as slaves need it", {
  skip_if_not_installed("foreach")
  expect_in_job(slaves = 2, {
    library(foreach)
    registerDoRmpipp()
    read <- 0
    ahead <- 0
    count_up <- function() if (read == 60) stop("StopIteration") else read <<- read + 1
    counter <- iterators::iter(count_up)
    add <- function(total, value) {
      ahead <<- max(ahead, read - value)
      total + value
    }
    total <- foreach(i = counter, .combine = add) %dopar% {
      Sys.sleep(0.03)
      i
    }
    expect_identical(total, 1830)
    expect_lt(ahead, 40)

    release <- function(before, value) {
      if (value == 4) file.create("released")
      c(before, value)
    }
    order <- foreach(i = 1:4, .combine = release, .init = NULL, .inorder = FALSE) %dopar% {
      while (i == 1 && !file.exists("released")) Sys.sleep(0.01)
      i
    }
    expect_identical(order, c(2:4, 1L))
  })
})

test_that("mpi_pmap() gives each row's values as they are", {
  expect_in_job(slaves = 2, {
    grid <- data.frame(
      kind = factor(c("b", "a"), c("a", "b", "c")), day = as.Date("2024-02-28") + 0:1,
      wait = as.difftime(1:2, units = "hours"), row.names = c("first", "second")
    )
    grid$extra <- list(NULL, list(1, "x"))
    row <- function(i) c(lapply(grid[1:3], `[`, i), list(extra = grid$extra[[i]], fixed = quote(a)))
    expect_identical(mpi_pmap(grid, list, fixed = quote(a)), list(first = row(1), second = row(2)))
    expect_identical(mpi_pmap(list(1:3, 10), `-`, .reduce = c), 1:3 - 10)
    expect_length(mpi_pmap(grid[0, ], list), 0)
    expect_identical(mpi_pmap(list(n = 1:3), runif, .seed = 1), mpi_map(1:3, runif, .seed = 1))
    expect_says(raised(mpi_pmap(list(a = 1:3, b = 1:2), c)), "`b`", "2 values", "expand.grid()")
    expect_says(raised(mpi_pmap(1:3, c)), "`grid`")

    mpi_pmap(list(n = 1:3), runif, .checkpoint = "saved")
    error <- raised(mpi_pmap(list(n = 2:4), runif, .checkpoint = "saved"))
    expect_identical(error$changed, "grid")
  })
})
