skip_if_not_installed("BiocParallel", "1.32.0")

test_that("each of BiocParallel's loops gives SerialParam's results and numbers", {
  expect_in_job(slaves = 2, {
    library(BiocParallel)
    counter <- function(last) {
      i <- 0
      function() if (i < last) i <<- i + 1
    }
    offset <- 100
    draw <- function(x, y = 0) offset + x + y + c(runif(1), rnorm(1), sample(9, 1))
    loops <- expression(
      bplapply(c(a = 1, b = 2, c = 3), draw, y = 10, BPPARAM = param),
      bplapply(1:300, draw, BPPARAM = param),
      bplapply(list(a = NULL, b = 1), function(x) NULL, BPPARAM = param),
      bplapply(c(a = 1)[0], draw, BPPARAM = param),
      bplapply(1:3, draw, BPPARAM = param, BPOPTIONS = bpoptions(RNGseed = 5)),
      bpmapply(draw, c(u = 1, v = 2), 3:4, BPPARAM = param),
      bpiterate(counter(200), draw, y = 1, BPPARAM = param),
      bpiterate(counter(3), function(x) if (x != 2) x, BPPARAM = param),
      bpiterate(counter(50), draw, REDUCE = c, reduce.in.order = TRUE, BPPARAM = param),
      bpiterate(counter(50), draw, REDUCE = `+`, init = 7, BPPARAM = param),
      bpiterate(list(4, 5), draw, BPPARAM = param),
      suppressWarnings(bpiterate(counter(0), draw, BPPARAM = param)),
      suppressWarnings(bpiterate(counter(0), draw, REDUCE = c, init = 1, BPPARAM = param))
    )
    all_on <- function(param) lapply(loops, eval, list(param = param))
    set.seed(1)
    before <- .Random.seed
    ours <- RmpippParam(RNGseed = 11)
    serial <- SerialParam(RNGseed = 11)
    expect_identical(all_on(ours), all_on(serial))
    expect_identical(.Random.seed, before)

    # Once it is started, each call goes on in the stream.
    expect_true(bpisup(bpstart(ours)))
    bpstart(serial)
    expect_identical(all_on(ours), all_on(serial))
    bpRNGseed(ours) <- bpRNGseed(serial) <- 12
    expect_identical(all_on(ours), all_on(serial))
    expect_false(bpisup(bpstop(ours)))

    expect_identical(bpvec(1:11, sqrt, BPPARAM = ours), sqrt(1:11))
    sizes <- bpvec(1:6, function(x) x * 0L + length(x), BPPARAM = RmpippParam(tasks = 3))
    expect_identical(sizes, rep(2L, 6))
    expect_identical(
      bpaggregate(mpg ~ cyl, mtcars, mean, BPPARAM = ours),
      bpaggregate(mpg ~ cyl, mtcars, mean, BPPARAM = SerialParam())
    )
    unseeded <- replicate(2, bplapply(1:2, draw, BPPARAM = RmpippParam()))
    expect_length(unique(unseeded), 4)
    expect_identical(.Random.seed, before)
  })
})

test_that("calls inside tasks repeat no numbers, and heed their options", {
  expect_in_job(slaves = 3, {
    library(BiocParallel)
    inner <- function(...) unlist(bplapply(1:2, function(j) runif(1), ...))
    nest <- function(i) {
      Sys.sleep(0.05)
      list(c(inner(), unlist(bplapply(1:2, function(j) inner())), inner()), own = runif(1))
    }
    drawn <- bplapply(1:6, nest, BPPARAM = RmpippParam(RNGseed = 1))
    expect_length(unique(unlist(drawn)), 6 * 9)
    expect_identical(bplapply(1:6, nest, BPPARAM = RmpippParam(1, RNGseed = 1)), drawn)
    alone <- bplapply(1:6, function(i) runif(1), BPPARAM = SerialParam(RNGseed = 1))
    expect_identical(lapply(drawn, `[[`, "own"), alone)
    for (again in 1:2) {
      first <- bplapply(1, function(i) inner(), BPPARAM = RmpippParam(1, RNGseed = 1))
      expect_identical(first[[1]], drawn[[1]][[1]][1:2])
    }

    seeded <- function(i, param) inner(BPPARAM = param, BPOPTIONS = bpoptions(RNGseed = i))
    expect_identical(
      bplapply(1:2, seeded, RmpippParam(), BPPARAM = RmpippParam()),
      lapply(1:2, seeded, SerialParam())
    )
  })
})

test_that("the map's slaves stay from step to step, and count as workers", {
  expect_in_job(slots = 4, {
    library(BiocParallel)
    pid <- function(i) {
      Sys.sleep(0.05)
      Sys.getpid()
    }
    all <- unique(unlist(bplapply(1:9, pid, BPPARAM = RmpippParam())))
    expect_length(all, 3)
    expect_identical(bpnworkers(RmpippParam()), 3L)
    some <- unique(unlist(bplapply(1:9, pid, BPPARAM = RmpippParam(2))))
    expect_length(intersect(some, all), 2)
    expect_setequal(unlist(mpi_map(1:9, pid)), all)
  })
})

test_that("rmpipp status shows a step as it shows a map", {
  expect_in_job(slaves = 2, data = list(program = rmpipp_command()), {
    look <- function(i, program) {
      repeat {
        screen <- suppressWarnings(system2(program, "status", stdout = TRUE, stderr = TRUE))
        if (any(startsWith(screen, "bplapply(): "))) break
      }
      screen
    }
    screen <- BiocParallel::bplapply(1, look, program, BPPARAM = RmpippParam())[[1L]]
    expect_match(screen, "bplapply(): 0 of 1", fixed = TRUE, all = FALSE)
  })
})

test_that("it can be registered, starts its own slaves, and nests serially", {
  expect_in_job(slots = 4, {
    library(BiocParallel)
    expect_identical(bpnworkers(RmpippParam()), 3L)
    register(RmpippParam(2))
    expect_output(show(bpparam()), "RmpippParam")
    pid <- function(i) Sys.getpid()
    pids <- unlist(bplapply(1:20, function(i) pid(Sys.sleep(0.05))))
    expect_length(setdiff(pids, Sys.getpid()), 2)
    expect_identical(nrow(mpi_last_map()$elements), 20L)
    stays <- function(i, inner) {
      all(unlist(c(bplapply(1:3, pid), bplapply(1:3, pid, BPPARAM = inner))) == pid())
    }
    expect_identical(bplapply(1:2, stays, inner = bpparam()), list(TRUE, TRUE))

    param <- RmpippParam(2, progressbar = TRUE)
    shown <- capture_messages(bplapply(1:4, pid, BPPARAM = param))
    expect_match(shown, "bplapply: 4 of 4", all = FALSE)
    expect_identical(bpiterate(list(1, 2), identity, BPPARAM = param), list(1, 2))
    expect_warning(bplapply(1, function(i) warning("careful")), "careful")
    bpresultdir(param) <- getwd()
    expect_says(raised(bplapply(1, pid, BPPARAM = param)), "resultdir", "rmpipp.checkpoint")
    expect_says(raised(RmpippParam(0)), "`workers` must be")
    expect_says(raised(RmpippParam(RNGseed = "a")), "`RNGseed` must be")
  })
})

test_that("failures are BiocParallel's own, and can be redone here or on SerialParam", {
  expect_in_job(slaves = 2, {
    library(BiocParallel)
    draw <- function(i) if (i %in% broken) stop("no ", i) else i + runif(1)
    broken <- NULL
    whole <- bplapply(c(a = 1, 2:40), draw, BPPARAM = SerialParam(RNGseed = 3))
    for (stops in c(TRUE, FALSE)) {
      broken <- c(5, 30)
      param <- RmpippParam(RNGseed = 3, stop.on.error = stops)
      expect_says(raised(bplapply(1:40, draw, BPPARAM = param), "bplist_error"), "error: no 5")
      part <- bptry(bplapply(c(a = 1, 2:40), draw, BPPARAM = param))
      expect_s3_class(part[[5]], "remote_error")
      expect_identical(part[bpok(part)], whole[bpok(part)])
      if (!stops) expect_identical(unname(which(!bpok(part))), c(5L, 30L))
      foreign <- bptry(bplapply(c(a = 1, 2:40), draw, BPPARAM = SerialParam(RNGseed = 3)))
      broken <- NULL
      for (redo_on in list(RmpippParam(), SerialParam())) {
        expect_identical(bplapply(c(a = 1, 2:40), draw, BPREDO = part, BPPARAM = redo_on), whole)
      }
      expect_identical(bplapply(c(a = 1, 2:40), draw, BPREDO = foreign, BPPARAM = param), whole)
      expect_identical(sum(mpi_last_map()$elements$tries), sum(!bpok(foreign)))
    }
    expect_says(raised(bplapply(1:3, draw, BPREDO = part, BPPARAM = param)), "has 40 elements")
    expect_error(bpvec(1:4, function(x) stop("no"), BPPARAM = param), class = "bplist_error")
  })
})

test_that("a failed bpiterate() goes on where it stopped", {
  expect_in_job(slaves = 2, {
    library(BiocParallel)
    draw <- function(i) if (i %in% broken) stop("no ", i) else i + runif(1)
    for (reducing in list(list(), list(REDUCE = c, reduce.in.order = TRUE), list(REDUCE = c))) {
      iterate <- function(...) do.call(bpiterate, c(list(as.list(1:30), draw, ...), reducing))
      broken <- NULL
      whole <- iterate(BPPARAM = SerialParam(RNGseed = 3))
      for (stops in c(TRUE, FALSE)) {
        broken <- c(4, 20)
        param <- RmpippParam(RNGseed = 3, stop.on.error = stops)
        part <- bptry(iterate(BPPARAM = param))
        expect_identical(conditionMessage(attr(part, "errors")[["4"]]), "no 4")
        broken <- NULL
        again <- iterate(BPREDO = part, BPPARAM = param)
        expect_identical(if (length(reducing) == 1) sort(again) else again, whole)
        if (!stops) expect_identical(sum(mpi_last_map()$elements$tries), 2L)
      }
    }
  })
})

test_that("deaths and timeouts are retried, and then are an element's failure", {
  expect_in_job(slaves = 2, {
    library(BiocParallel)
    draw <- function(i) if (i == 3 && dir.create("died", FALSE)) quit(status = 1) else runif(1)
    expect_warning(got <- bplapply(1:6, draw, BPPARAM = RmpippParam(RNGseed = 1)), "3 again")
    expect_identical(got, bplapply(1:6, draw, BPPARAM = SerialParam(RNGseed = 1)))

    param <- RmpippParam(timeout = 1, retries = 0, stop.on.error = FALSE)
    part <- bptry(bplapply(c(0, 100, 0), Sys.sleep, BPPARAM = param))
    expect_identical(bpok(part), c(TRUE, FALSE, TRUE))
    expect_s3_class(part[[2]], "rmpipp_timeout")
    part <- bptry(bplapply(1, function(i) quit(status = 1), BPPARAM = RmpippParam(retries = 0)))
    expect_s3_class(part[[1]], "rmpipp_slave_died")
    expect_slaves_answer()
  })
})

test_that("with a checkpoint, a second run does only what the first has not", {
  lines <- script({
    library(BiocParallel)
    register(RmpippParam(2))
    draw <- function(i) {
      if (i == 12 && file.exists("broken")) stop("no")
      cat(paste0(i, "\n"), file = "begun", append = TRUE)
      runif(1)
    }
    got <- list(bplapply(1:5, draw), bptry(bpiterate(as.list(6:12), draw, REDUCE = c)))
    saveRDS(got, "got.rds")
  })
  dir <- dir_with(broken = "")
  run <- function() {
    expect_exit(run_script(lines, dir = dir, env = c(RMPIPP_CHECKPOINT = "saved")), 0)
    readRDS(file.path(dir, "got.rds"))
  }
  first <- run()
  unlink(file.path(dir, "broken"))
  second <- run()
  expect_identical(second[[1]], first[[1]])
  expect_identical(second[[2]][1:6], c(first[[2]]))
  expect_identical(sort(as.integer(readLines(file.path(dir, "begun")))), 1:12)
  expect_identical(run(), second)
})
