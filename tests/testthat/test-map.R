test_that("mpi_map() starts slaves, checks its arguments and shows progress", {
  expect_in_job(slots = 3, {
    library(tools)
    scale <- 10
    helper <- function(x) toTitleCase(paste("n", x * scale))
    expect_identical(mpi_map(c(a = 1, b = 2), function(x) helper(x)), list(a = "n 10", b = "n 20"))

    # The map's own slaves stay for the next map, and out of the script's way.
    expect_equal(mpi.comm.size(1), 0)
    pids <- mpi_status()$pid
    expect_setequal(unlist(mpi_map(1:2, function(i) Sys.getpid())), pids)
    dir.create("elsewhere")
    home <- setwd("elsewhere")
    expect_identical(mpi_map(1, function(i) getwd()), list(getwd()))
    mpi.close.Rslaves()
    raised(mpi_status())
    setwd(home)
    mpi_map(1, identity)
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE, needlog = FALSE)
    expect_length(dir(pattern = "[.]log$", recursive = TRUE), 0)
    expect_identical(mpi_map(1, function(i) Sys.getpid()), list(mpi_status()$pid))
    expect_says(raised(mpi_map(1, function(i) mpi_map(1, sqrt))), "on a slave", "lapply()")

    bad <- list(
      .seed = "a", .retries = -1, .timeout = 0, .on_error = "skip", .progress = NA, .globals = 1,
      .globals = "nowhere", .seed = TRUE, .packages = NA, .noexport = ""
    )
    for (i in seq_along(bad)) {
      expect_says(raised(do.call(mpi_map, c(list(1, identity), bad[i]))), names(bad)[[i]])
    }

    lines <- capture_messages(mpi_map(1:200, identity, .progress = TRUE))
    expect_lte(length(lines), 10)
    expect_match(lines[[length(lines)]], "200 of 200 (100%)", fixed = TRUE)
    options(cli.dynamic = TRUE, cli.progress_show_after = 0)
    bar <- capture_messages(mpi_map(c(0, 0.3, 0.3, 0.3), Sys.sleep, .progress = TRUE))
    expect_match(bar, "%", all = FALSE)
  })
})

test_that("each element has its own stream, and failures lose no work", {
  expect_in_job(slaves = 3, {
    draw <- function(i) c(runif(1), rnorm(1), sample(100, 1))
    set.seed(7, kind = "L'Ecuyer-CMRG")
    stream <- .Random.seed
    expected <- lapply(1:3000, function(i) {
      stream <<- parallel::nextRNGStream(stream)
      assign(".Random.seed", stream, globalenv())
      draw(i)
    })
    RNGkind("default")
    rm(.Random.seed)
    mpi.bcast.cmd(set.seed(1))
    seeds <- on_slaves(.Random.seed)
    expect_identical(mpi_map(1:3000, draw, .seed = 7), expected)
    expect_false(exists(".Random.seed"))
    expect_identical(RNGkind()[[1]], "Mersenne-Twister")
    expect_identical(on_slaves(.Random.seed), seeds)
    set.seed(1)
    first <- mpi_map(1:3, draw)
    expect_false(identical(mpi_map(1:3, draw), first))
    set.seed(1)
    expect_identical(mpi_map(1:3, draw), first)

    check <- function(i) if (i == 40) stop(errorCondition("bad row", class = "bad_row")) else i
    error <- raised(mpi_map(1:50, function(i) check(i)), "bad_row")
    expect_s3_class(error, "rmpipp_slave_error")
    expect_says(error, "bad row", "element 40")
    expect_identical(error$index, 40L)
    expect_true("check(i)" %in% error$traceback)
    expect_identical(unlist(error$results), which(error$finished))
    expect_gt(sum(error$finished), 0)
    expect_warning(values <- mpi_map(1:50, check, .on_error = "collect"), "element 40 on slave")
    expect_identical(values[-40], as.list((1:50)[-40]))
    expect_s3_class(attr(values[[40]], "condition"), "bad_row")
    expect_warning(mpi_map("a", as.integer), "NAs introduced")
    expect_setequal(capture_messages(mpi_map(1:9, message)), paste0(1:9, "\n"))

    # A task's own sink takes what it does in lapply(), and the master prints only the rest.
    noisy <- function(i) {
      old <- options(warn = 1)
      on.exit(options(old))
      caught <- capture.output(type = "message", {
        message("inside")
        warning("odd", call. = FALSE)
        message(simpleError("caught"))
      })
      message("outside")
      caught
    }
    printed <- capture.output(values <- mpi_map(1, noisy), type = "message")
    expect_identical(values, list(c("inside", "Warning: odd", "caught")))
    expect_identical(printed, "outside")
    expect_identical(capture_messages(mpi_map(1, noisy)), c("inside\n", "caught", "outside\n"))
    many <- function(i) length(capture.output(for (k in 1:1100) message(k), type = "message"))
    expect_length(capture_warnings(values <- mpi_map(1, many)), 0)
    expect_identical(values, list(1100L))

    runs <- tempfile()
    opener <- function(i) {
      cat(paste0(i, "\n"), file = runs, append = TRUE)
      if (i == 200) stdout() else if (i == 250) stop(simpleCondition("no error")) else i
    }
    expect_warning(values <- mpi_map(1:300, opener, .on_error = "collect"), "Elements 200,250")
    expect_identical(values[-c(200, 250)], as.list(1:300)[-c(200, 250)])
    expect_s3_class(attr(values[[200]], "condition"), "rmpipp_unshippable")
    expect_identical(sort(scan(runs, 0L, quiet = TRUE)), 1:300)
    error <- raised(mpi_map(1:240, opener), "rmpipp_unshippable")
    expect_identical(error$index, 200L)
    expect_says(error, "`result[[200]]`")
    laden <- function(i) stop(errorCondition("bad", class = "laden", log = stdout(), row = i))
    expect_identical(raised(mpi_map(7, laden), "laden")$row, 7)
    pointer <- function(i) if (i == 90) getLoadedDLLs()$base[["info"]]
    expect_warning(mpi_map(1:99, pointer), "`result[[90]]` is an external pointer", fixed = TRUE)

    old <- options(warn = 2)
    strict <- function(i) if (i == 50) as.integer("a") else i
    error <- raised(mpi_map(1:50, strict), "error")
    options(old)
    expect_identical(error$index, 50L)
    master <- Sys.getpid()
    impatient <- function(i) {
      if (i == 4 && tools::pskill(master, tools::SIGINT)) Sys.sleep(600)
      i
    }
    interrupt <- tryCatch(mpi_map(1:4, impatient), interrupt = identity)
    expect_gt(sum(interrupt$finished), 0)

    # The error does not wait for an element that takes long.
    expect_identical(raised(mpi_map(list(600, "a"), Sys.sleep))$index, 2L)
    expect_slaves_answer()
  })
})

test_that("elements that are lost run again", {
  expect_in_job(slaves = 2, {
    die <- function() tools::pskill(Sys.getpid(), tools::SIGKILL)
    first_time <- function(name) dir.create(paste0("marker-", name), showWarnings = FALSE)
    ballast <- runif(1e5)

    # Neighbours share a batch, and one retry each is enough.
    draw <- function(i) {
      if (i %in% 500:502 && first_time(i)) die()
      runif(1) + ballast[[i]]
    }
    warnings <- capture_warnings(disturbed <- mpi_map(1:1000, draw, .seed = 1, .retries = 1))
    expect_length(grep("element 50[012] again \\(retry 1 of 1\\)", warnings), 3)
    expect_identical(disturbed, mpi_map(1:1000, draw, .seed = 1))

    fatal <- function(i) if (i == 4) die() else i
    error <- raised(suppressWarnings(mpi_map(1:9, fatal, .retries = 1)), "rmpipp_slave_died")
    expect_identical(error$index, 4L)
    expect_identical(error$results[[1]], 1L)
    warnings <- capture_warnings(values <- mpi_map(1:9, fatal, .retries = 0, .on_error = "collect"))
    headlines <- sub("[.;].*", "", warnings)
    expect_identical(headlines, c("Element 4 is not run again", "Element 4 failed"))
    expect_s3_class(attr(values[[4]], "condition"), "rmpipp_slave_died")
    expect_identical(values[-4], as.list((1:9)[-4]))

    stuck_once <- function(i) {
      if (i == 3 && first_time("stuck")) Sys.sleep(600)
      i
    }
    expect_warning(values <- mpi_map(1:5, stuck_once, .timeout = 1), class = "rmpipp_retry")
    expect_identical(values, as.list(1:5))
    error <- raised(mpi_map(c(0, 600), Sys.sleep, .timeout = 0.5, .retries = 0), "rmpipp_timeout")
    expect_identical(error$index, 2L)
    halfway <- function(i) tryCatch(Sys.sleep(600), interrupt = function(e) "half done")
    raised(mpi_map(1, halfway, .timeout = 0.2, .retries = 0), "rmpipp_timeout")
    expect_slaves_answer()

    mpi_setup(if (.restarted && mpi.comm.rank() == 1) quit())
    repeat if (raised(mpi.apply(1, function(i) quit()), "rmpipp_slave_died")$given_up) break
    expect_warning(values <- mpi_map(1:5, identity), "Slave 1 has been given up")
    expect_identical(values, as.list(1:5))
    expect_identical(expect_silent(mpi_map(1:5, identity)), as.list(1:5))

    # A slow master hears from both slaves at once, and of the one that is given up first.
    trace("pool_await", quote(Sys.sleep(0.3)), where = asNamespace("rmpipp"), print = FALSE)
    expect_identical(mpi_map(1:2, identity), as.list(1:2))
    die_once <- function(i) if (first_time("together")) die() else i
    expect_warning(values <- mpi_map(1:2, die_once), class = "rmpipp_retry")
    expect_identical(values, as.list(1:2))
  })
})
