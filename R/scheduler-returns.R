# What a slave sends back. One thing that cannot travel must not cost a whole batch.

# The error that sending `value` would raise, or NULL. Its warnings come when it is sent.
shipping_problem <- function(value, name) {
  tryCatch(suppressWarnings(cpp_inspect(value, name)), error = identity)
}

# A condition loses the fields that cannot travel, and keeps its class and text.
portable_condition <- function(condition) {
  condition <- slim_condition(condition)
  is_plain <- !is.list(condition) || identical(names(condition), c("message", "call"))
  if (is_plain || is.null(shipping_problem(condition, "condition"))) {
    return(condition)
  }
  travels <- vapply(unclass(condition), function(field) is.null(shipping_problem(field, "x")), NA)
  structure(unclass(condition)[travels], class = class(condition))
}

# Makes failures of the values in a batch's `result` that cannot travel.
fail_unshippable <- function(result, index) {
  if (is.null(shipping_problem(result$values, "values"))) {
    return(result)
  }
  for (i in seq_along(result$values)) {
    problem <- shipping_problem(result$values[[i]], sprintf("result[[%d]]", index[[i]]))
    if (!is.null(problem)) {
      result$values[[i]] <- try_error_value(problem)
      result$failed <- c(result$failed, index[[i]])
    }
  }
  result
}

# A calling handler for conditions that should not wait for the end of their task, as progressr's.
relay_at_once <- function(condition) {
  suppressWarnings(cpp_send_interim(list(result = portable_condition(condition))))
  tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
}
