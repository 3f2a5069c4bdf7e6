# Options, their environment twins, and the job's folder.

option_defaults <- list(
  log_dir = NULL, supervise = TRUE, check = TRUE, allreduce = "native", profile = NULL,
  checkpoint = NULL
)

twin_of <- function(name) sprintf("RMPIPP_%s", toupper(name))

# The value of rmpipp.`name`, else of its twin, else its default.
option <- function(name) {
  full_name <- paste0("rmpipp.", name)
  if (!name %in% names(option_defaults)) {
    return(cpp_limits()[[full_name]])
  }
  default <- option_defaults[[name]]
  value <- getOption(full_name)
  if (is.null(value)) {
    full_name <- twin_of(name)
    value <- Sys.getenv(full_name)
    if (!nzchar(value)) {
      return(default)
    }
    if (is.logical(default)) value <- parse_flag(value)
  }
  if (is.logical(default)) check_flag(value, full_name) else check_string(value, full_name)
}

parse_flag <- function(text) {
  word <- tolower(trimws(text))
  is_true <- word %in% c("true", "t", "yes", "on", "1")
  if (is_true || word %in% c("false", "f", "no", "off", "0")) is_true else text
}

# All options as the environment variables that pass them on to another R.
options_as_twins <- function() {
  limits <- cpp_limits()
  names(limits) <- sub("^rmpipp[.]", "", names(limits))
  values <- c(as.list(limits), sapply(names(option_defaults), option, simplify = FALSE))
  values$checkpoint <- NULL
  for (path in c("log_dir", "profile")) {
    if (!is.null(values[[path]])) values[[path]] <- absolute_path(values[[path]])
  }
  values <- unlist(lapply(values, as.character))
  are_options <- paste0("rmpipp.", names(values)) %in% names(options())
  c(
    stats::setNames(values, twin_of(names(values))),
    RMPIPP_SET_AS_OPTIONS = paste(names(values)[are_options], collapse = ",")
  )
}

# On a slave: makes options again of those twins that were options on the master.
restore_options <- function() {
  names <- strsplit(Sys.getenv("RMPIPP_SET_AS_OPTIONS"), ",", fixed = TRUE)[[1L]]
  options(stats::setNames(lapply(names, option), sprintf("rmpipp.%s", names)))
  # Else it would come back into force when the master removes its option.
  Sys.unsetenv(twin_of(intersect(names, "allreduce")))
}

# The same on all ranks of a job.
job_name <- function() {
  ids <- Sys.getenv(c("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"))
  id <- c(ids[nzchar(ids)], cpp_first_process())[[1L]]
  paste0("rmpipp-", gsub("[^A-Za-z0-9._-]", "_", id))
}

# The folder that the job wants for slave logs and reports. It is claimed only when something is
# written, and another run may have it by then: see src/os/run_folder.h.
job_directory <- function() {
  file.path(absolute_path(c(option("log_dir"), getwd())[[1L]]), job_name())
}

# For the engine, which asks while it reports a fault and must get an answer.
report_directory <- function() {
  tryCatch(job_directory(), error = function(error) job_name())
}
