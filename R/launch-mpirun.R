# Which mpirun there is, and how to spell things for it.

find_mpirun <- function(seconds = 20) {
  path <- unname(Sys.which("mpirun"))
  advice <- "Load Open MPI's module, or install it (Debian and Ubuntu: openmpi-bin)."
  if (!nzchar(path)) abort("There is no mpirun on the PATH.", details = advice)
  script <- sprintf("echo \"banner=$(%s --version 2>&1 | head -n 1)\"", shQuote(path))
  banner <- ask_hosts("localhost", script, seconds)[[1L]][[1L]]
  pattern <- "^.*\\(Open ?(MPI|RTE)\\) ([0-9]+\\.[0-9]+\\.[0-9]+).*$"
  if (!grepl(pattern, banner)) {
    abort(
      sprintf("%s does not answer as Open MPI's mpirun does.", path),
      details = c(paste("mpirun --version:", banner), advice)
    )
  }
  list(path = path, version = numeric_version(sub(pattern, "\\2", banner)))
}

# Open MPI 5 hands the launch to PRRTE, whose settings have a flag of their own.
launch_setting <- function(mpirun, name, value) {
  c(if (mpirun$version >= "5") "--prtemca" else "--mca", name, value)
}

no_tree_flags <- function(mpirun) {
  name <- if (mpirun$version >= "5") "plm_ssh_no_tree_spawn" else "plm_rsh_no_tree_spawn"
  launch_setting(mpirun, name, "1")
}

# What ranks on other hosts need to find the same packages and options as this R.
rank_environment <- function() {
  variables <- unclass(Sys.getenv())
  c(R_LIBS = paste(.libPaths(), collapse = ":"), variables[startsWith(names(variables), "RMPIPP_")])
}

rscript_path <- function() file.path(R.home("bin"), "Rscript")

# Whether the job is meant to go on after a rank has failed.
survives_failures <- function(flags) {
  settings <- c(flags, grep("^(OMPI|PRTE)_MCA_", names(Sys.getenv()), value = TRUE))
  any(grepl("recover|with-ft|ft_enable|non_?-?zero", settings))
}
