# Runs jobs, each in fresh processes and a scratch folder, and collects the figures they print.

no_figures <- data.frame(
  workload = character(), contender = character(), value = double(), unit = character()
)

mpirun <- rmpipp:::find_mpirun()

job_command <- function(job, dir) {
  program <- if (endsWith(job$script, ".c")) {
    processx::run("mpicc", c("-O2", job$script, "-o", "program"), wd = dir)
    "./program"
  } else {
    values <- vapply(job$settings, paste, "", collapse = ",")
    c(file.path(R.home("bin"), "Rscript"), job$script, paste0(names(values), "=", values))
  }
  if (job$ranks == 0) {
    return(program)
  }
  processes <- sum(job$ranks, job$settings$slaves)
  slots <- max(40, processes)
  flags <- if (is.null(mpirun$export)) {
    c("-genv", mpirun$universe, slots)
  } else {
    # Open MPI would yield by itself if it knew that the slots are not cores.
    sharing <- if (processes > parallel::detectCores()) c("--mca", "mpi_yield_when_idle", "1")
    c("--host", paste0("localhost:", slots), mpirun$unbound, sharing)
  }
  c(mpirun$path, flags, "-n", job$ranks, program)
}

# The same job with little data and few processes, to see that it runs.
shrunk <- function(job) {
  job$ranks <- min(job$ranks, 3)
  job$settings$scale <- prod(job$settings$scale, 1 / 64)
  if (!is.null(job$settings$slaves)) job$settings$slaves <- min(job$settings$slaves, 3)
  job
}

# A job that fails, or gets a wrong result, gives no figures at all.
run_job <- function(job, home) {
  dir <- tempfile("bench")
  dir.create(dir)
  on.exit(unlink(dir, recursive = TRUE))
  file.copy(list.files(file.path(home, "jobs"), full.names = TRUE), dir)
  command <- job_command(job, dir)
  result <- processx::run(
    command[[1]], command[-1],
    wd = dir, env = c("current", job$env, R_LIBS = paste(.libPaths(), collapse = ":")),
    error_on_status = FALSE, timeout = 300, cleanup_tree = TRUE
  )
  if (!identical(result$status, 0L)) {
    message("Failed: ", paste(command, collapse = " "), "\n", result$stdout, result$stderr)
    return(NULL)
  }
  lines <- grep("^FIGURE\t", strsplit(result$stdout, "\n")[[1]], value = TRUE)
  figures <- utils::read.delim(
    text = sub("^FIGURE\t", "", lines), header = FALSE, col.names = names(no_figures),
    colClasses = vapply(no_figures, class, "", USE.NAMES = FALSE), quote = ""
  )
  # The C program measures all that it can.
  unwanted <- setdiff(rownames(workloads)[!is.na(workloads$script)], job$settings$workloads)
  figures[!figures$workload %in% unwanted, ]
}

# The jobs that can run here, cut down to the `chosen` workloads if there are any.
runnable_jobs <- function(jobs, chosen, home) {
  cpp_tests <- file.path(home, "..", "..", "tests", "cpp")
  kept <- lapply(jobs, function(job) {
    if (job$of_checkout) {
      if (!dir.exists(cpp_tests)) {
        message("Left out, since only the run.R of a checkout can build it: ", job$script)
        return(NULL)
      }
      job$env <- c(job$env, CPP_TESTS = cpp_tests)
    }
    missing <- job$needs[!nzchar(vapply(job$needs, function(x) system.file(package = x), ""))]
    if (length(missing) > 0) {
      message("Left out, since it is not installed: ", toString(missing))
      return(NULL)
    }
    if (length(chosen) == 0 || length(job$settings$workloads) == 0) {
      return(job)
    }
    job$settings$workloads <- intersect(job$settings$workloads, chosen)
    if (length(job$settings$workloads) > 0) job
  })
  Filter(Negate(is.null), kept)
}

# The contenders take turns, in reverse order every other round. Gives the median of the rounds,
# or the section's own summary of them, and the number of jobs that failed.
run_section <- function(section, chosen, rounds, is_quick, home) {
  jobs <- runnable_jobs(section$jobs, chosen, home)
  if (is_quick) jobs <- lapply(jobs, shrunk)
  turns <- unlist(lapply(seq_len(rounds), function(i) if (i %% 2 == 1) jobs else rev(jobs)), FALSE)
  results <- lapply(turns, run_job, home)
  figures <- do.call(rbind, c(list(no_figures), results))
  figures <- figures[order(match(figures$workload, rownames(workloads))), ]
  key <- paste(figures$workload, figures$contender)
  summarise <- if (is.null(section$summarise)) stats::median else section$summarise
  figures$value <- stats::ave(figures$value, key, FUN = summarise)
  list(figures = figures[!duplicated(key), ], failures = sum(vapply(results, is.null, NA)))
}
