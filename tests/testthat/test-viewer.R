view <- function(job, ...) {
  viewer <- processx::run(rmpipp_command(), c(...), wd = job$dir, error_on_status = FALSE)
  list(status = viewer$status, output = strsplit(paste0(viewer$stdout, viewer$stderr), "\n")[[1]])
}

view_json <- function(job) jsonlite::fromJSON(view(job, "status", "--json")$output)

await_status <- function(job, condition) {
  is_met <- function() {
    length(Sys.glob(file.path(job$dir, "rmpipp-*", "status.json"))) > 0 && condition(view_json(job))
  }
  expect(wait_until(is_met, 60), paste(c("No such status came.", job_output(job)), collapse = "\n"))
}

test_that("a running map is seen from outside, also while its master computes", {
  job <- start_script(dir = dir_with(map = "", after = ""), c(
    "library(rmpipp)",
    "mpi.spawn.Rslaves(nslaves = 3, quiet = TRUE)",
    "hold <- function(name) while (file.exists(name)) Sys.sleep(0.5)",
    "task <- function(i) if (i == 1) stop('no fit') else if (i == 2) hold('map')",
    "results <- suppressWarnings(mpi_map(1:1000, task, .on_error = 'collect'))",
    "hold('after')",
    "mpi.close.Rslaves()"
  ), env = c(SLURM_JOB_END_TIME = sprintf("%.0f", as.double(Sys.time()) + 7000)))
  await_status(job, function(status) {
    identical(status$map$finished, 999L) && nzchar(status$ranks$site[[3]])
  })
  screen <- view(job, "status", "--stacks")
  expect_exit(screen, 0)
  expect_prints(screen, ": running", "script.R, 4 ranks on 1 host", "scheduler allows 1:5")
  expect_prints(screen, "mpi_map(): 999 of 1,000 (99%), 1 failed", "hold(\"map\")")
  first <- screen$output[grep("^ranks", screen$output)[[1]] + 1]
  expect_match(first, "^2 +running +2 +0:00:[0-9]+ .* MB +0 +script.R:3$")
  expect_lte(max(nchar(screen$output)), 80)

  unlink(file.path(job$dir, "map"))
  await_status(job, function(status) is.null(status$map) && status$ranks_age > 5)
  expect_prints(view(job, "status"), ": running", "old, as rank 0 computes", "outside rmpipp")

  top <- start_command(c(rmpipp_command(), "top", job$dir))
  expect_true(wait_until(function() any(grepl(": running", job_output(top))), limit = 60))
  unlink(file.path(job$dir, "after"))
  expect_exit(finish_job(job), 0)
  expect_prints(finish_job(top), "the job has ended")
  expect_length(Sys.glob(file.path(job$dir, "rmpipp-*")), 0)
  expect_prints(view(job, "status"), "No job has its logs in", "once it has started its slaves")
})

test_that("an SPMD job is seen too, and so is how it has ended", {
  lines <- script({
    if (mpi.comm.rank(0) == 2) while (file.exists("gate")) Sys.sleep(0.1)
    mpi.barrier(0)
    if (file.exists("mistake")) stop("a mistake")
    mpi.quit()
  })
  ended <- function(end) {
    job <- start_script(lines, ranks = 3, dir = dir_with(gate = ""))
    await_status(job, function(status) {
      any(grepl("^0-1 +waiting .* script.R:3, for 2$", view(job, "status")$output))
    })
    end(job)
    finish_job(job)
  }
  master <- function(job) view_json(job)$ranks$pid[[1]]
  killed <- ended(function(job) tools::pskill(master(job), tools::SIGKILL))
  expect_prints(view(killed, "status"), ": DIED")
  terminated <- ended(function(job) tools::pskill(master(job), tools::SIGTERM))
  expect_identical(view_json(terminated)$state, "terminated")
  clean <- ended(function(job) unlink(file.path(job$dir, "gate")))
  expect_length(Sys.glob(file.path(clean$dir, "rmpipp-*")), 0)

  failed <- run_script(script({
    mpi.spawn.Rslaves(nslaves = 1, quiet = TRUE)
    mpi.remote.exec(Sys.sleep(2))
    while (length(Sys.glob("rmpipp-*/status.json")) == 0) Sys.sleep(0.1)
    stop("a mistake")
  }))
  expect_prints(view(failed, "status"), ": FAILED with an error")
})

test_that("500 ranks fit one screen, with the slowest first, and their text cannot steer it", {
  trick <- "f(\u001b]0;title\a\u009b2J\u202e)"
  ranks <- data.frame(
    rank = 0:499, host = sprintf("node%02d", 0:499 %/% 50), pid = 1, answered = TRUE,
    state = c("waiting", rep("running", 499)), call = "mpi_map",
    waiting_for = c("1-499", character(499)),
    element = c(NA, 7000 + 1:499), seconds = replace(0:499 %% 60, 318, 9000),
    site = replace(rep("a-simulation-study-of-mine.R:12", 500), 318, trick),
    stack = replace(rep(1, 500), 318, 2),
    stack_age = 0, cpu = 100, rss = 1.5e9, restarts = 0
  )
  status <- list(
    format = "rmpipp-status", version = 1, state = "running", script = trick, slurm_job = "",
    written = as.double(Sys.time()) - 600, seconds = 9100, has_master = TRUE, ranks_age = 0,
    surveys = 1, ranks = ranks, stacks = list(c("FUN()", "fit()"), c("FUN()", trick))
  )
  job <- list(dir = new_job_dir())
  save <- function(status) {
    jsonlite::write_json(status, file.path(job$dir, "status.json"), auto_unbox = TRUE, na = "null")
  }
  save(replace(status, "state", "failed"))
  screen <- view(job, "status", "--stacks")$output
  expect_lte(length(screen), 24)
  expect_match(screen[[2]], "A newer job shows only once")
  expect_match(screen[grep("^ranks +state", screen) + 1], "^317 +running +7317 +2:30:00")
  expect_match(screen, "^491 ranks +running +491 in all .* [.]{3}.*mine.R:12$", all = FALSE)
  expect_match(screen, "^  rank 317:$", all = FALSE)
  json <- view(job, "status", "--json")$output
  expect_no_match(c(screen, json), "\033|\a|\xc2\x9b", useBytes = TRUE)
  expect_identical(jsonlite::fromJSON(json)$ranks$rank, 0:499)

  status$ranks$host <- "elsewhere"
  save(status)
  expect_prints(view(job, "status"), "SILENT for 0:10:")
  save(replace(status, "version", 2))
  expect_prints(view(job, "status"), "newer rmpipp")
  writeLines("{", file.path(job$dir, "status.json"))
  expect_exit(view(job, "status"), 125)
  expect_prints(view(job, "status", "--all"), "no option")
})
