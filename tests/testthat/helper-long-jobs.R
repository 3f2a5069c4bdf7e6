# A study that notes each element that it begins, and its master's pid. The second half of its
# elements waits for as long as there is a file `gate`. Each is too slow to share a batch.
gated_study <- c(
  "library(rmpipp)",
  "writeLines(as.character(Sys.getpid()), 'master')",
  "mpi.spawn.Rslaves(nslaves = as.integer(c(commandArgs(TRUE), 2)[[1]]), quiet = TRUE)",
  "draw <- function(i) {",
  "  cat(paste0(i, '\\n'), file = paste0('begun-', Sys.info()[['nodename']]), append = TRUE)",
  "  while (file.exists('gate') && i > 6) Sys.sleep(0.02)",
  "  Sys.sleep(0.3)",
  "  runif(1)",
  "}",
  "saveRDS(mpi_map(1:12, draw, .seed = 7), 'results.rds')",
  "mpi.quit()"
)

# The first uniform number of each of the streams after `seed`.
first_draws <- function(count, seed) {
  withr::local_preserve_seed()
  kinds <- RNGkind("L'Ecuyer-CMRG")
  withr::defer(RNGkind(kinds[[1]]), priority = "first")
  set.seed(seed)
  stream <- globalenv()$.Random.seed
  lapply(seq_len(count), function(i) {
    stream <<- parallel::nextRNGStream(stream)
    assign(".Random.seed", stream, globalenv())
    runif(1)
  })
}

count_saved <- function(folder) {
  tryCatch(sum(mpi_read_checkpoint(folder)$finished), rmpipp_checkpoint_error = function(e) 0L)
}

# Waits until the gate holds the study up, with all before it saved in `folder`.
expect_at_gate <- function(job, folder = file.path(job$dir, "saved", "map-0001")) {
  is_there <- wait_until(function() count_saved(folder) == 6, limit = 60)
  expect(is_there, paste(c("The study never got to its gate.", job_output(job)), collapse = "\n"))
}

master_of <- function(job) as.integer(readLines(file.path(job$dir, "master")))

# Each element before the gate has run once, and the results are those of an undisturbed run.
expect_study_resumed <- function(dir) {
  expect_identical(readRDS(file.path(dir, "results.rds")), first_draws(12, seed = 7))
  begun <- as.integer(unlist(lapply(Sys.glob(file.path(dir, "begun-*")), readLines)))
  expect_identical(sort(begun[begun <= 6]), 1:6)
}
