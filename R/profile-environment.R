# The environment variables under which any MPI program records a profile into `dir`.
profile_environment <- function(dir, library = pmpi_library()) {
  dir <- check_string(dir, "profile")
  dir.create(dir, recursive = TRUE, showWarnings = FALSE)
  if (!dir.exists(dir) || file.access(dir, 2L) != 0L) {
    abort(sprintf("The profile cannot be written to '%s'. Name a writable folder.", dir))
  }
  c(RMPIPP_PROFILE = normalizePath(dir), preload_environment(library))
}

pmpi_library <- function() file.path(dirname(shared_object()), "preload", "librmpipp-pmpi.so")

# LD_PRELOAD is split at spaces, with no way to quote one. The search path is not.
preload_environment <- function(library) {
  if (grepl(":", library, fixed = TRUE)) {
    abort(
      sprintf("'%s' cannot be preloaded, because its path has a colon in it.", library),
      details = "Install rmpipp in another folder."
    )
  }
  extend <- function(variable, value) {
    stats::setNames(paste(setdiff(c(value, Sys.getenv(variable)), ""), collapse = ":"), variable)
  }
  if (!grepl(" ", library, fixed = TRUE)) {
    return(extend("LD_PRELOAD", library))
  }
  c(extend("LD_PRELOAD", basename(library)), extend("LD_LIBRARY_PATH", dirname(library)))
}
