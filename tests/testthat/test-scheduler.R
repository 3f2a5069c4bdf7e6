test_that("no element waits behind a slow one while a slave is idle", {
  skip_if_not_installed("foreach")
  for (mode in c("supervised", "direct")) {
    expect_in_job(slaves = 3, mode = mode, {
      # The `slow` elements end only once all of `awaited` have begun. Each element counts its runs.
      meet <- function(i, slow, awaited, dir) {
        if (!i %in% c(slow, awaited)) {
          return(i)
        }
        cat("x", file = file.path(dir, i), append = TRUE)
        give_up <- Sys.time() + 30
        while (i %in% slow && !all(file.exists(file.path(dir, awaited)))) {
          if (Sys.time() > give_up) stop("An element has not begun.")
          Sys.sleep(0.01)
        }
        i
      }
      `%dopar%` <- foreach::`%dopar%`
      registerDoRmpipp()
      loop <- function(x, fun, slow, awaited, dir) {
        foreach::foreach(i = x) %dopar% fun(i, slow, awaited, dir)
      }
      cases <- list(
        neighbours = list(slow = 1500:1502, awaited = 1500:1502),
        apart = list(slow = c(1500, 1507, 1540), awaited = c(1500, 1507, 1540)),
        last = list(slow = 1998:2000, awaited = 1998:2000),
        quick_behind_slow = list(slow = c(700, 1500), awaited = c(701:720, 1501:1520, 2000))
      )
      for (map in list(mpi_map, mpi.applyLB, loop)) {
        for (case in cases) {
          dir.create(dir <- tempfile())
          expect_identical(map(1:2000, meet, case$slow, case$awaited, dir), as.list(1:2000))
          expect_identical(unique(file.size(list.files(dir, full.names = TRUE))), 1)
        }
      }

      # Elements that end about when their batch's time is up still run once each.
      runs <- tempfile()
      invisible(mpi_map(1:3000, function(i) {
        cat(paste0(i, "\n"), file = runs, append = TRUE)
        if (i %% 50 == 0) Sys.sleep(0.03 + i / 2e5)
      }))
      expect_identical(sort(as.integer(readLines(runs))), 1:3000)
    })
  }
})

test_that("the master's work for a batch does not grow with the number of slaves", {
  skip_if_not(capabilities("profmem"))
  # Stands in for slaves that finish one batch at a time, in the order in which they got them.
  ranks <- integer(1e4)
  given <- answered <- listed <- 0L
  pool <- list(
    pool_submit = function(comm, to, ...) {
      given <<- given + 1L
      ranks[[given]] <<- to
      given
    },
    pool_await = function(comm, commands, ...) {
      listed <<- listed + length(commands)
      answered <<- answered + 1L
      list(list(rank = ranks[[answered]], outcome = "value", value = list(
        values = list(0), seconds = 1, failed = integer()
      )))
    }
  )
  pool <- list2env(pool, parent = asNamespace("rmpipp"))
  environment(hand_out) <- pool
  environment(take_replies) <- pool
  count_work <- function(slaves, elements) {
    given <<- answered <<- listed <<- 0L
    asked <- 0L
    plan <- balanced_plan(elements, slaves)
    counting <- modifyList(plan, list(observe = function(...) NULL, take = function(rank) {
      asked <<- asked + 1L
      plan$take(rank)
    }))
    run <- new_run(new_job(identity), seq_len(elements), counting, 1L, "test", slaves)
    steps <- function() {
      for (batch in 1:3) {
        take_replies(run)
        hand_out(run)
      }
    }
    hand_out(run)
    steps()
    steps()
    asked <- 0L
    log <- withr::local_tempfile()
    utils::Rprofmem(log, threshold = 1000)
    steps()
    utils::Rprofmem(NULL)
    copies <- grep("^[0-9]+ :.*\"(take_replies|hand_out)\"", readLines(log), value = TRUE)
    c(asked = asked, listed = listed, copies = sum(!grepl("compiler:::", copies)))
  }
  for (slaves in c(4L, 64L, 4096L)) {
    expect_identical(count_work(slaves, slaves + 20L), c(asked = 3L, listed = 0L, copies = 0L))
  }
  # At the end of a map most slaves are idle.
  expect_identical(count_work(4096L, 20L), c(asked = 0L, listed = 0L, copies = 0L))
})

test_that("a function is compiled for the slaves, and stays the same function", {
  fun <- eval(str2lang("structure(function(x) x + 1, class = 'mine')"), globalenv())
  level <- compiler::enableJIT(0L)
  withr::defer(compiler::enableJIT(level))
  expect_false(cpp_is_compiled(compiled_once(fun)))
  compiler::enableJIT(3L)
  expect_true(cpp_is_compiled(compiled_once(fun)))
  expect_identical(compiled_once(fun), fun)
  expect_identical(compiled_once(sum), sum)
})
