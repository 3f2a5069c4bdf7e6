# How a slave's R is started.

shared_object <- function() getLoadedDLLs()[["rmpipp"]][["path"]]

supervisor_path <- function() file.path(dirname(shared_object()), "rmpipp-supervisor")

# What src/r/bindings/lifecycle.cpp makes a Launch of.
plan_launch <- function(comm, daemon, supervised, needlog) {
  folder <- job_directory()
  log_name <- if (comm == 1L) "slave-" else sprintf("comm-%d-slave-", comm)
  if (comm == map_comm) log_name <- "map-slave-"
  program <- if (is.null(daemon)) c("-e", "rmpipp:::slave_main()") else daemon
  list(
    command = c(rscript_path(), "--no-init-file", program),
    environment = slave_environment(supervised),
    directory = getwd(),
    report_directory = folder,
    log_prefix = if (needlog) file.path(cpp_claim_run_folder(folder), log_name) else ""
  )
}

# Slaves on other hosts inherit nothing, so all that R depends on is passed on.
slave_environment <- function(supervised) {
  # A map will then know to unset what the script sets now and unsets later.
  scripts_variables()
  current <- unclass(Sys.getenv())
  passed <- "^(R_|RMPIPP_|LC_|LANG|TZ$|PATH$|LD_LIBRARY_PATH$)|_NUM_THREADS$"
  # These belong to this very R.
  private <- "^R_(SESSION_|PROFILE|TESTS$|DEFAULT_PACKAGES$)|^RMPIPP_(LINK|CHECKPOINT|STANDBY)$"
  settings <- c(
    R_LIBS = paste(slave_libraries(), collapse = ":"),
    R_TESTS = "",
    RMPIPP_SCRIPT = script_path(),
    RMPIPP_UNIVERSE_SIZE = as.character(mpi.universe.size()),
    RMPIPP_DIRECT_SLAVE = if (!supervised) "1",
    options_as_twins(),
    current[grepl(passed, names(current)) & !grepl(private, names(current))]
  )
  settings[!duplicated(names(settings))]
}

# The master may have loaded this package from a library that is not on its path.
slave_libraries <- function() {
  home <- normalizePath(getNamespaceInfo(topenv(), "path"))
  on_path <- normalizePath(file.path(.libPaths(), "rmpipp"), mustWork = FALSE)
  c(.libPaths(), if (!home %in% on_path) dirname(home))
}

# Where the job has several ranks already, all but the first become slaves here, and never return.
adopt_ranks <- function(supervised) {
  refuse_launch(cpp_explain_unconnected())
  facts <- cpp_launch_facts()
  if (is.na(facts$size) || facts$size < 2L || facts$adopted) {
    return(invisible())
  }
  if (facts$rank == 0L) cpp_adopt() else follow_master(supervised && !facts$started)
}

# `can_leave_r` says that nothing depends on this process being an R, so its memory can be freed.
follow_master <- function(can_leave_r) {
  if (can_leave_r && option("check")) {
    for (number in setdiff(getAllConnections(), 0:2)) try(close(getConnection(number)), TRUE)
    unlink(tempdir(), recursive = TRUE)
    cpp_become_supervisor(supervisor_path())
  }
  cpp_adopt()
  while (cpp_follow_master()) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    serve_master()
  }
  quit(save = "no", runLast = FALSE)
}
