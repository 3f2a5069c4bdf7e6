# Runs `lines` under Rscript from line 2 on, without MPI. `here()` records where it was called.
places_in <- function(lines, name = "my script.R", env = NULL) {
  dir <- new_job_dir()
  prelude <- paste(
    "out <- file.path(getwd(), 'places.rds'); places <- list();",
    "here <- function(...) { calls <- sys.calls();",
    "places[[length(places) + 1]] <<- rmpipp:::whereabouts(calls); saveRDS(places, out) }"
  )
  writeLines(c(prelude, lines), file.path(dir, name), useBytes = TRUE)
  job <- finish_job(start_command(c(rscript(), name), dir, env))
  expect_identical(job$output, character())
  readRDS(file.path(dir, "places.rds"))
}

test_that("a call is found on its line of the script", {
  places <- places_in(c(
    "setwd(tempdir()); here(1)",
    "f <- function() here(2)",
    "g <- function() here(2)",
    "f(); g(); here(2)",
    "here(3)",
    "here(3)",
    "4 |>",
    "  here()",
    "here(function(x) x + 1,",
    "  'two lines')",
    "if (FALSE) mpi.bcast.cmd(here(5))",
    "here(5)",
    "eval(str2lang('here(6)'))",
    "do.call('here', list(7))"
  ))
  lines <- c("2", "3", "4", "5", "6 or 7", "6 or 7", "9", "10", "13", "14", "15")
  expect_identical(vapply(places, `[[`, "", "site"), paste0("my script.R:", lines))
  expect_identical(places[[2]][-1], list(code = "here(2)", stack = c("f()", "here(2)")))
})

test_that("operators are found, and so are calls in lines that are not ASCII", {
  lines <- c("'\u00e9\u00e9' -> x; here('\u00fc')", "`%here%` <- here", "1 %here% 2")
  for (locale in c("C.UTF-8", "C")) {
    places <- places_in(lines, env = c(LC_ALL = locale))
    expect_identical(vapply(places, `[[`, "", "site"), c("my script.R:2", "my script.R:4"))
  }
  latin1 <- places_in(c("# caf\xe9", "here(1)"), env = c(LC_ALL = "C.UTF-8"))
  expect_identical(latin1[[1]]$site, "my script.R:3")
})

test_that("source references name the sourced file", {
  places <- places_in(c(
    "writeLines(c('f <- function() {', '  here()', '}'), 'lib.R')",
    "source('lib.R', keep.source = TRUE); f()"
  ))
  expect_identical(places[[1]]$site, "lib.R:2")
})

test_that("a slave looks in the master's script, and does without if it cannot", {
  master <- tempfile(fileext = ".R")
  writeLines(c("here(1)", "mpi.remote.exec(here(1))"), master)
  site <- function() places_in("here(1)", env = c(RMPIPP_SCRIPT = master))[[1]]$site
  expect_identical(site(), paste0(basename(master), ":2"))
  writeLines("here(1) )", master)
  expect_identical(site(), "")
})

test_that("a stack is short, holds no data and leaves the caller undisturbed", {
  places <- places_in(c(
    "f <- function(...) tryCatch(sapply(1, function(i) here()), error = stop)",
    "x <- do.call('f', list(1:1e9, iris, strrep('a', 1e6), sum, x = 2))",
    "x <- f(stop('forced'), m[, 1])",
    "deep <- function(n) if (n > 0) deep(n - 1) else here()",
    "deep(500)",
    "x <- do.call('f', as.list(1:1e5))",
    "stopifnot(!exists('.Random.seed'))"
  ))
  expect_identical(places[[1]]$stack[-1], c(
    "f(<integer[1000000000]>, <data.frame>, <character[1]>, <function>, x = 2)",
    "tryCatch(sapply(1, function(i) here()), error = stop)", "sapply(1, function(i) here())",
    "FUN(X[[i]], ...)", "here()"
  ))
  expect_identical(places[[2]]$stack[[1]], "f(stop(\"forced\"), m[, 1])")
  expect_identical(places[[3]]$stack[50:52], c("deep(n - 1)", "(402 more frames)", "deep(n - 1)"))
  expect_identical(nchar(places[[4]]$stack[[2]]), 80L)
})

test_that("code on one line keeps its meaning", {
  code <- quote({
    if (a) b <- 1 else if (d) e
    for (i in x) f(i)
    g()
  })
  wanted <- "{ if (a) b <- 1 else if (d) e; for (i in x) f(i); g() }"
  expect_identical(c(call_label(code), one_line(code)), rep(wanted, 2))
  expect_match(one_line(as.call(lapply(c("{", letters, LETTERS), as.name))), "; y; [.]{3}$")
})

test_that("a slave's line is that of the command that it runs", {
  job <- run_script(c(
    "library(rmpipp); mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)",
    "mpi.bcast.cmd(x <- mpi.bcast.Robj())",
    "mpi.bcast.Robj(1)",
    "mpi.bcast.cmd(y <- mpi.bcast.Robj())",
    "stuck <- tryCatch(mpi.remote.exec(1), error = identity)",
    "mpi.bcast.cmd(z <- mpi.bcast.Robj())",
    "mpi.bcast.Robj(2)",
    "cat(conditionMessage(stuck))"
  ))
  expect_prints(job, "for the master, at script.R:4.")
})

test_that("a command that was built by code keeps its line", {
  job <- run_script(c(
    "library(rmpipp); mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)",
    "unused <- function() mpi.recv.Robj(0, 7)",
    "command <- bquote(mpi.remote.exec(c(.(1 + 2), mpi.recv.Robj(0, 7))))",
    "cat(conditionMessage(tryCatch(eval(command), error = identity)))"
  ))
  expect_prints(job, "for the master (tag 7), at script.R:2 or 3.")
})
