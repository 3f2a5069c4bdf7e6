# The code of a job that can tell which elements have run.
noting <- quote({
  note <- function(i) cat(paste0(i, "\n"), file = "ran", append = TRUE)
  ran <- function() {
    on.exit(unlink("ran"))
    if (file.exists("ran")) sort(as.integer(readLines("ran"))) else integer()
  }
  draw <- function(i) {
    note(i)
    if (file.exists("broken") && i %% 5 == 0) stop("no fit")
    runif(1)
  }
})

test_that("a map does only what its checkpoint lacks, and gives an undisturbed run's results", {
  expect_in_job(slaves = 2, data = list(noting = noting), {
    eval(noting)
    x <- setNames(1:20, letters[1:20])
    set.seed(3)
    undisturbed <- mpi_map(x, draw)
    ran()

    file.create("broken")
    set.seed(3)
    suppressWarnings(mpi_map(x, draw, .checkpoint = "it's saved", .on_error = "collect"))
    expect_identical(ran(), 1:20)
    saved <- mpi_read_checkpoint("it's saved")
    expect_identical(saved$finished, unname(x) %% 5 != 0)
    expect_identical(saved$results[saved$finished], undisturbed[saved$finished])

    unlink("broken")
    mpi.close.Rslaves()
    mpi.spawn.Rslaves(nslaves = 3, quiet = TRUE)
    set.seed(4)
    expect_identical(mpi_map(x, draw, .checkpoint = "it's saved"), undisturbed)
    expect_identical(ran(), c(5L, 10L, 15L, 20L))

    mpi.close.Rslaves()
    expect_identical(mpi_map(x, draw, .checkpoint = "it's saved"), undisturbed)
    expect_identical(ran(), integer())
  })
})

test_that("changed inputs are named, and what only looks different is no change", {
  expect_in_job(slaves = 2, data = list(noting = noting), {
    eval(noting)
    shift <- 1
    unread <- 1
    define <- function(...) eval(parse(text = c(...), keep.source = TRUE), globalenv())
    add <- define("function(i, by) { note(i); i + by + get(paste0('sh', 'ift')) }")
    map <- function(x = 1:4, f = add, by = 0, seed = 1, ...) {
      unlist(mpi_map(x, f, by = by, .seed = seed, .checkpoint = "saved", ...))
    }
    changed <- function(...) raised(map(...), "rmpipp_checkpoint_error")$changed
    expect_identical(map(), 1:4 + 1)
    ran()

    unread <- 2
    map(f = compiler::cmpfun(add))
    map(f = define("", "function(i, by) {", "note(i) # why", "i+by+get(paste0('sh','ift'))", "}"))
    map(x = c(1L, 2L, 3L, 4L))
    expect_identical(ran(), integer())

    expect_identical(changed(x = 2:5), "X")
    expect_identical(changed(f = function(i, by) i), "FUN")
    expect_identical(changed(by = 1), "...")
    expect_identical(changed(seed = 2), "the seed")
    shift <- 10
    error <- raised(map(), "rmpipp_checkpoint_error")
    expect_says(error, "the variable `shift` has changed", "\"keep\"", "\"restart\"")
    expect_identical(unlist(mpi_read_checkpoint("saved")$results), 1:4 + 1)

    expect_identical(map(1:6, .if_changed = "keep"), c(1:4 + 1, 15, 16))
    expect_identical(ran(), 5:6)
    expect_identical(map(1:6), c(1:4 + 1, 15, 16))
    expect_identical(map(1:3, .if_changed = "restart"), 1:3 + 10)
    expect_identical(ran(), 1:3)
  })
})

test_that("damage costs only its elements, and other folders are refused and left alone", {
  expect_in_job(slaves = 2, data = list(noting = noting), {
    eval(noting)
    slow <- function(i) {
      note(i)
      Sys.sleep(0.1)
      sprintf("result %d.", i)
    }
    map <- function(folder = "saved", ...) mpi_map(1:8, slow, .checkpoint = folder, ...)
    wanted <- map()
    ran()
    bytes <- readBin("saved/journal", "raw", 1e6)
    bytes[[grepRaw("result 3.", bytes, fixed = TRUE)]] <- as.raw(0)
    writeBin(bytes[seq_len(length(bytes) - 5)], "saved/journal")
    lost <- which(!suppressWarnings(mpi_read_checkpoint("saved"))$finished)
    expect_true(3 %in% lost && length(lost) <= 4)
    expect_warning(again <- map(), "cut off or damaged", class = "rmpipp_checkpoint_warning")
    expect_identical(again, wanted)
    expect_identical(ran(), lost)
    expect_no_warning(map())
    expect_identical(ran(), integer())

    refusal <- function(folder) {
      raised(map(folder, .if_changed = "restart"), "rmpipp_checkpoint_error")
    }
    dir.create("thesis")
    writeLines("text", "thesis/chapter.tex")
    expect_says(refusal("thesis"), "chapter.tex")
    expect_says(refusal("thesis/chapter.tex"), "is a file")
    expect_identical(dir("thesis"), "chapter.tex")
    manifest <- readLines("saved/manifest.json")
    writeLines(sub("\"version\": 1", "\"version\": 2", manifest), "saved/manifest.json")
    before <- tools::md5sum(dir("saved", full.names = TRUE))
    expect_says(refusal("saved"), "has format 2")
    expect_identical(tools::md5sum(names(before)), before)
    expect_says(raised(map(3)), "`.checkpoint`")
  })
})

test_that("a second job on a checkpoint is refused, and can read it", {
  dir <- dir_with(study.R = gated_study, gate = "")
  first <- start_command(c(launcher(), rscript(), "study.R"), dir, c(RMPIPP_CHECKPOINT = "saved"))
  expect_at_gate(first)
  second <- run_script(gated_study, env = c(RMPIPP_CHECKPOINT = file.path(dir, "saved")))
  expect_exit(second, 1)
  expect_prints(second, "is in use by another job", sprintf("pid %d", master_of(first)))
  saved <- mpi_read_checkpoint(file.path(dir, "saved", "map-0001"), index = c(7, 2))
  expect_identical(saved$results, list(NULL, first_draws(2, seed = 7)[[2]]))
  unlink(file.path(dir, "gate"))
  expect_exit(finish_job(first), 0)
  expect_study_resumed(dir)
})

test_that("a disk that takes no more is one warning, and the map goes on", {
  expect_in_job(slaves = 2, {
    limit_files <- function(bytes) {
      system2("prlimit", c("--pid", Sys.getpid(), paste0("--fsize=", bytes, ":")))
    }
    map <- function() mpi_map(1:50, function(i) rep(i, 1000), .checkpoint = "saved")
    limit_files(60000)
    said <- capture_warnings(results <- map())
    limit_files("unlimited")
    expect_length(said, 1)
    expect_match(said, "cannot be written")
    expect_identical(results, lapply(1:50, rep, 1000))
    expect_true(sum(mpi_read_checkpoint("saved")$finished) %in% 1:15)
    expect_no_warning(expect_identical(map(), results))
  })
})

test_that("with the option, each map and loop of an unedited script resumes", {
  skip_if_not_installed("foreach")
  lines <- c(deparse(noting), script({
    library(foreach)
    registerDoRmpipp(2)
    mpi.setup.rngstream(1)
    early <- mpi_map(101:104, draw)
    late <- foreach(i = 1:20, .errorhandling = "pass") %dopar% draw(i)
    saveRDS(list(early = early, late = late, ran = ran()), "outcome.rds")
    mpi.quit()
  }))
  dir <- dir_with(broken = "")
  run <- function() {
    expect_exit(run_script(lines, dir = dir, env = c(RMPIPP_CHECKPOINT = "saved")), 0)
    readRDS(file.path(dir, "outcome.rds"))
  }
  first <- run()
  unlink(file.path(dir, "broken"))
  second <- run()
  failed <- c(5L, 10L, 15L, 20L)
  expect_identical(second$ran, failed)
  expect_identical(second$early, first$early)
  expect_identical(second$late[-failed], first$late[-failed])
  expect_length(unique(unlist(second$late)), 20)
  expect_error(mpi_read_checkpoint(file.path(dir, "saved")), "map-0001")
  expect_identical(mpi_read_checkpoint(file.path(dir, "saved", "map-0002"))$results, second$late)
})
