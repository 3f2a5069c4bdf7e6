# Runs R code as a real MPI job, in a scratch folder, on loopback and under a hard time limit.

# What the tests need to know of the MPI under test.
mpi_name <- rmpipp:::cpp_mpi_library()$name
open_mpi_major <- rmpipp:::cpp_mpi_library()$version[[1]] # 0 for any other
is_open_mpi <- open_mpi_major > 0
mpirun_row <- rmpipp:::cpp_launchers()[[1]]
mpirun_name <- mpirun_row$programs[[1]]

job_environment <- function() {
  c(
    R_LIBS = paste(.libPaths(), collapse = ":"),
    R_TESTS = "",
    # A job that is killed leaves its temporary files behind.
    TMPDIR = tempdir(),
    OMPI_MCA_btl_tcp_if_include = "lo",
    OMPI_MCA_oob_tcp_if_include = "lo",
    HYDRA_IFACE = "lo",
    # Skips the search for fast fabrics, which takes up to a second.
    OMPI_MCA_pml = "ob1",
    OMPI_MCA_btl = if (open_mpi_major >= 5) "self,sm,tcp" else "self,vader,tcp",
    if (!is_open_mpi) c(UCX_NET_DEVICES = "lo", FI_TCP_IFACE = "lo"),
    if (Sys.info()[["effective_user"]] == "root") {
      c(
        OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
        PRTE_ALLOW_RUN_AS_ROOT = "1", PRTE_ALLOW_RUN_AS_ROOT_CONFIRM = "1"
      )
    }
  )
}

rscript <- function() file.path(R.home("bin"), "Rscript")

# The call of mpirun for `ranks` ranks. `slots` are named by their hosts, and `exported` names the
# variables that other hosts need.
mpirun_words <- function(ranks, slots, exported = NULL) {
  hosts <- paste0(names(slots), ":", slots, collapse = ",")
  if (is_open_mpi) {
    exports <- unlist(lapply(exported, function(name) c("-x", name)))
    c("mpirun", "-H", hosts, "--bind-to", "none", "-n", ranks, exports)
  } else {
    c("mpiexec", "-hosts", hosts, "-genv", "MPIEXEC_UNIVERSE_SIZE", sum(slots), "-n", ranks)
  }
}

# The words before a command that run it on `ranks` ranks; 0 means without mpirun.
launcher <- function(ranks = 1, slots = 20, exported = NULL) {
  if (ranks > 0) mpirun_words(ranks, c(localhost = slots))
}

new_job_dir <- function() {
  dir <- tempfile("job")
  dir.create(dir)
  normalizePath(dir)
}

start_command <- function(command, dir = new_job_dir(), env = NULL, stdin = NULL) {
  settings <- c(env, job_environment(), RMPIPP_TEST_JOB = dir)
  process <- processx::process$new(
    command[[1]], command[-1],
    wd = dir, env = c("current", settings[!duplicated(names(settings))]),
    stdin = stdin, stdout = file.path(dir, "job.out"), stderr = "2>&1"
  )
  list(process = process, dir = dir, started = Sys.time())
}

# The pids of the processes that a job has started and that still run.
job_pids <- function(job) {
  mark <- charToRaw(paste0("RMPIPP_TEST_JOB=", job$dir))
  has_mark <- function(pid) {
    bytes <- tryCatch(
      suppressWarnings(readBin(file.path("/proc", pid, "environ"), "raw", 1e6)),
      error = function(e) raw()
    )
    length(grepRaw(mark, bytes, fixed = TRUE)) > 0
  }
  as.integer(Filter(has_mark, dir("/proc", "^[0-9]+$")))
}

wait_until <- function(condition, limit = 20) {
  deadline <- Sys.time() + limit
  while (!condition() && Sys.time() < deadline) Sys.sleep(0.02)
  condition()
}

# Open MPI prints this, and goes on, if its ssh starts before it has called setpgid().
open_mpis_race <- "^\\[\\S+\\] plm:[rs]sh: Warning: setpgid\\S+ failed in parent \\S+ \\S+ denied"

job_output <- function(job) {
  lines <- readLines(file.path(job$dir, "job.out"), warn = FALSE)
  lines[!grepl(open_mpis_race, lines, useBytes = TRUE)]
}

# Gives status, output, dir and seconds. A job that hangs or leaves a process behind is an error.
finish_job <- function(job, limit = 90) {
  job$process$wait(limit * 1000)
  hung <- job$process$is_alive()
  seconds <- as.double(Sys.time() - job$started, units = "secs")
  clean <- !hung && wait_until(function() length(job_pids(job)) == 0, limit = 5)
  if (!clean) {
    tools::pskill(job_pids(job), tools::SIGKILL)
    problem <- if (hung) "The job hung." else "The job left processes behind."
    stop(paste(c(problem, job_output(job)), collapse = "\n"), call. = FALSE)
  }
  list(
    status = job$process$get_exit_status(), output = job_output(job), dir = job$dir,
    seconds = seconds
  )
}

start_script <- function(lines, ranks = 1, slots = 20, env = NULL, dir = new_job_dir()) {
  writeLines(lines, file.path(dir, "script.R"))
  start_command(c(launcher(ranks, slots, names(env)), rscript(), "script.R"), dir, env)
}

# Runs `lines` as script.R.
run_script <- function(lines, ..., limit = 90) finish_job(start_script(lines, ...), limit)

# The lines of a script that attaches the package and runs `code`.
script <- function(code) {
  code <- substitute(code)
  c("library(rmpipp)", unlist(lapply(as.list(code)[-1], deparse, width.cutoff = 500L)))
}

# Runs `code` in the global environment of a job, and counts its expectations as this test's. With
# `slaves` it runs on a master that has spawned them, and with `ranks` on every rank of an SPMD
# job. `mode` says how the slaves come to be. `data` become global variables. The functions in
# in-job.R are at hand. A failure or an error in `code` names its line in the test file.
expect_in_job <- function(code, slaves = 0, ranks = 1,
                          mode = c("supervised", "direct", "adopted"), data = list(), ...) {
  mode <- match.arg(mode)
  dir <- new_job_dir()
  plan <- list(code = substitute(code), slaves = slaves, mode = mode, data = data)
  saveRDS(plan, file.path(dir, "plan.rds"))
  driver <- sprintf("source(%s)", deparse(normalizePath(testthat::test_path("in-job.R"))))
  job <- run_script(driver, ranks = if (mode == "adopted") slaves + 1 else ranks, dir = dir, ...)

  outcomes <- lapply(Sys.glob(file.path(dir, "outcome-*.rds")), readRDS)
  testthat::expect(
    job$status == 0 && length(outcomes) == max(ranks, 1),
    paste(c(sprintf("The %s job ended with %d.", mode, job$status), job$output), collapse = "\n")
  )
  for (outcome in unlist(outcomes, recursive = FALSE)) {
    testthat::expect(outcome$ok, sprintf("[%s] %s", mode, outcome$message))
  }
  invisible(job)
}

slave_modes <- c("supervised", "direct", "adopted")
