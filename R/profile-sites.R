# What src/r/profiler/call_sites.cpp calls to find the user's code behind a request.

innermost_frame <- function() sys.frame(-1L)

# The name of `fun`, by which the user's code entered the package, and the place of that call. If it
# is no export, the name is that of its `request`.
profile_site <- function(fun, request) {
  entries <- c(package_exports(), mpi_tune = time_algorithms)
  names <- names(entries)[vapply(entries, identical, NA, fun)]
  # The answer is kept for the same call in later commands.
  site <- whereabouts(command = NULL)$site
  c(if (request %in% names) request else c(names, request)[[1L]], site)
}
