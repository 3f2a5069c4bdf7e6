# Runs the programs that generated/program.R makes, in a real job.

# RMPIPP_SEEDS=101:200 runs those seeds in every such job, and RMPIPP_SEEDS=137 that one.
chosen_seeds <- function(usual) {
  text <- Sys.getenv("RMPIPP_SEEDS")
  if (!nzchar(text)) {
    return(usual)
  }
  if (!grepl("^[0-9]{1,9}(:[0-9]{1,9})?$", text)) {
    stop("RMPIPP_SEEDS is \"", text, "\", but must be a seed or a range, as in 101:200.")
  }
  ends <- as.integer(strsplit(text, ":", fixed = TRUE)[[1]])
  seq(min(ends), max(ends))
}

# `mode` is "SPMD" or one of slave_modes.
expect_programs_run <- function(seeds, mode, size, steps = 30, ...) {
  seeds <- chosen_seeds(seeds)
  trail <- new_job_dir()
  # Also after a hang or a crash, this names each rank's seed and step.
  on.exit({
    ends <- unlist(lapply(dir(trail, full.names = TRUE), readLines))
    testthat::expect(
      identical(ends, rep("finished", size)),
      paste(c(sprintf("Not all %d ranks (%s) finished:", size, mode), ends), collapse = "\n")
    )
  })
  is_spmd <- mode == "SPMD"
  sources <- normalizePath(dir(testthat::test_path("generated"), full.names = TRUE))
  setup <- bquote({
    # Compiling the steps would take longer than running them.
    compiler::enableJIT(0)
    for (file in .(sources)) source(file)
  })
  code <- bquote({
    if (!.(is_spmd)) mpi.remote.exec(.(setup))
    .(setup)
    run_programs(.(seeds), comm = .(if (is_spmd) 0 else 1), .(steps), .(trail))
  })
  job <- if (is_spmd) list(ranks = size) else list(slaves = size - 1, mode = mode)
  do.call(expect_in_job, c(list(code, limit = 60 + 20 * length(seeds), ...), job))
}

# Runs the sessions that generated/sessions.R makes.
expect_sessions_mirrored <- function(seeds, slaves, ...) {
  seeds <- chosen_seeds(seeds)
  code <- bquote({
    source(.(normalizePath(testthat::test_path("generated", "sessions.R"))))
    for (seed in .(seeds)) run_session(seed, .(slaves))
  })
  do.call(expect_in_job, list(code, limit = 60 + 60 * length(seeds), ...))
}
