# Kills whole jobs at random moments, and runs each again until its map is done.
#
#   Rscript chaos-jobs.R KILLS SEED
#
# Every result must be that of an undisturbed run, and none that was saved may run again.
library(rmpipp)

wanted_kills <- as.integer(commandArgs(TRUE)[[1]])
set.seed(as.integer(commandArgs(TRUE)[[2]]))
count <- 600
mpirun <- rmpipp:::find_mpirun()

writeLines(con = "study.R", c(
  "library(rmpipp)",
  "words <- commandArgs(TRUE)",
  "mpi.spawn.Rslaves(nslaves = as.integer(words[[2]]), quiet = TRUE)",
  "draw <- function(i) {",
  "  cat(paste0(i, '\\n'), file = 'begun', append = TRUE)",
  "  Sys.sleep(0.005)",
  "  runif(if (i %% 50 == 0) 2^16 else 3)",
  "}",
  "writeLines(as.character(Sys.getpid()), 'master')",
  sprintf("saveRDS(mpi_map(1:%d, draw, .seed = 1, .checkpoint = words[[1]]), 'results')", count),
  "mpi.quit()"
))

start <- function(folder) {
  unlink(c("master", "begun", "results"))
  flags <- c("-host", "localhost:4", mpirun$unbound, "-n", 1)
  command <- c(file.path(R.home("bin"), "Rscript"), "study.R", folder, sample(3, 1))
  processx::process$new(mpirun$path, c(flags, command), stderr = "job.log")
}

finish <- function(job) {
  job$wait(60000)
  if (job$is_alive()) stop("A job hangs.")
}

# A kill in the middle of a write is a warning, and one before the first an error.
saved_in <- function(folder) {
  if (!file.exists(file.path(folder, "manifest.json"))) {
    return(list(results = list(), finished = logical(count)))
  }
  suppressWarnings(mpi_read_checkpoint(folder))
}

finish(start(tempfile()))
undisturbed <- readRDS("results")

kills <- maps <- wrong <- lost <- 0
while (kills < wanted_kills) {
  folder <- tempfile()
  repeat {
    before <- saved_in(folder)$finished
    job <- start(folder)
    while (job$is_alive() && !isTRUE(file.size("master") > 0)) Sys.sleep(0.005)
    job$wait(if (kills < wanted_kills) runif(1, 0, 900) else 60000)
    is_killed <- job$is_alive() && kills < wanted_kills
    if (is_killed) {
      kills <- kills + 1
      # The master alone, or all at once.
      if (kills %% 2 == 0) {
        tools::pskill(as.integer(readLines("master")), tools::SIGKILL)
        finish(job)
      }
    }
    # It is an error to ps if a process ends by itself just before its turn.
    try(job$kill_tree(), silent = TRUE)
    finish(job)
    after <- saved_in(folder)
    begun <- if (file.exists("begun")) as.integer(readLines("begun", warn = FALSE))
    lost <- lost + sum(before & !after$finished) + sum(before[begun])
    wrong <- wrong + !identical(after$results[which(after$finished)], undisturbed[after$finished])
    if (!is_killed) break
  }
  if (job$get_exit_status() != 0) stop(paste(readLines("job.log"), collapse = "\n"))
  wrong <- wrong + !identical(readRDS("results"), undisturbed)
  maps <- maps + 1
}

cat(sprintf("%d kills in %d maps, %d wrong results, %d lost\n", kills, maps, wrong, lost))
stopifnot(wrong == 0, lost == 0)
