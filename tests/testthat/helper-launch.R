rmpipp_command <- function() system.file("exec", "rmpipp", package = "rmpipp", mustWork = TRUE)

# A job folder with these files in it. Those that start with #! are executable.
dir_with <- function(...) {
  dir <- new_job_dir()
  files <- list(...)
  names(files)[names(files) == "mpirun"] <- mpirun_name
  for (name in names(files)) {
    writeLines(files[[name]], file.path(dir, name))
    if (startsWith(files[[name]][[1]], "#!")) Sys.chmod(file.path(dir, name), "755")
  }
  dir
}

start_rmpipp <- function(words, dir = new_job_dir(), env = NULL, stdin = NULL) {
  path <- paste0(dir, ":", Sys.getenv("PATH"))
  start_command(c(rmpipp_command(), words), dir, c(env, PATH = path), stdin)
}

run_rmpipp <- function(...) finish_job(start_rmpipp(...))

# A script that takes mpirun's place, and has the real one as $real.
mpirun_stand_in <- function(...) {
  c(
    "#!/bin/sh", paste0("real=", shQuote(Sys.which(mpirun_name))),
    "[ \"$1\" != --version ] || exec \"$real\" --version", ...
  )
}

no_tree_setting <- if (open_mpi_major >= 5) {
  "--prtemca plm_ssh_no_tree_spawn 1"
} else {
  "--mca plm_rsh_no_tree_spawn 1"
}

# The setting that makes `path` the way to other hosts.
through_agent <- function(path) stats::setNames(path, mpirun_row$agent[[1]])

expect_prints <- function(job, ...) {
  for (text in c(...)) expect_match(paste(job$output, collapse = "\n"), text, fixed = TRUE)
}

# Builds a C program for MPI, and gives its path.
compile <- function(source, flags = "-g") {
  program <- file.path(new_job_dir(), "a program")
  # R's own compiler, since mpicc may name one that is not installed.
  compiler <- system2(file.path(R.home("bin"), "R"), c("CMD", "config", "CC"), stdout = TRUE)
  # Not every mpicc records where its library is.
  shown <- strsplit(system2("mpicc", "-show", stdout = TRUE), " ")[[1]]
  libraries <- paste(substring(shown[startsWith(shown, "-L")], 3), collapse = ":")
  wrapped <- c("current", OMPI_CC = compiler, MPICH_CC = compiler, LD_RUN_PATH = libraries)
  processx::run("mpicc", c(flags, source, "-o", program), env = wrapped)
  program
}

# LD_PRELOAD cannot hold the space in the name that compile() gives.
compile_preload <- function(source) {
  library <- file.path(new_job_dir(), "preload.so")
  file.copy(compile(source, c("-shared", "-fPIC")), library)
  library
}

# The setting that preloads it, behind a sanitizer's library, which has to come first.
preloading <- function(source) {
  c(LD_PRELOAD = trimws(paste(Sys.getenv("LD_PRELOAD"), compile_preload(test_path(source)))))
}

expect_exit <- function(job, status) {
  message <- c(sprintf("The job ended with %d, not %d.", job$status, status), job$output)
  expect(job$status == status, paste(message, collapse = "\n"))
}

# Loading Rmpi would start MPI in this process. Debian's is built for Open MPI.
skip_without_rmpi <- function() {
  path <- system.file(package = "Rmpi")
  skip_if(!nzchar(path) || is_shim(path) || !is_open_mpi, "there is no Rmpi for this MPI")
}
