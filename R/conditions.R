# Raises an error of `class` that inherits from rmpipp_error. `details` are further lines, and
# `...` become fields of the condition.
abort <- function(message, class = NULL, details = NULL, ...) {
  stop(new_error(message, class, details, ...))
}

new_error <- function(message, class = NULL, details = NULL, ..., call = user_call()) {
  structure(
    list(message = join_lines(message, details), call = call, ...),
    class = c(class, "rmpipp_error", "error", "condition")
  )
}

warn <- function(message, class = NULL, details = NULL, ...) {
  warning(structure(
    list(message = join_lines(message, details), call = NULL, ...),
    class = c(class, "rmpipp_warning", "warning", "condition")
  ))
}

join_lines <- function(message, details) {
  paste(c(message, details), collapse = "\n  ")
}

package_exports <- function() {
  package <- topenv(environment())
  mget(getNamespaceExports(package), package, ifnotfound = list(NULL))
}

# The frame in which the user's code last entered this package, or 0.
entry_frame <- function() {
  package <- topenv(environment())
  exported <- package_exports()
  is_export <- function(frame) any(vapply(exported, identical, NA, sys.function(frame)))
  parents <- sys.parents()
  for (frame in rev(seq_along(parents))) {
    is_ours <- identical(environment(sys.function(frame)), package)
    if (is_ours && !identical(topenv(sys.frame(parents[[frame]])), package) && is_export(frame)) {
      return(frame)
    }
  }
  0L
}

user_call <- function() {
  frame <- entry_frame()
  if (frame > 0L) sys.call(frame)
}
