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

# Packs the values in a batch's `result`, and makes failures of those that cannot travel.
fail_unshippable <- function(result, index) {
  pack <- function(value, name) {
    suppressWarnings(cpp_pack(value, name, 1L), classes = "rmpipp_stray_pointer")
  }
  packed <- tryCatch(pack(result$values, "values"), error = function(e) NULL)
  if (is.null(packed)) {
    return(convert_each(result, index, pack))
  }
  result$values <- packed
  result
}

# The same on the master, for a reply with values that could not be unpacked.
take_still_packed <- function(run, index, reply) {
  result <- convert_each(reply$value, index, function(value, name) cpp_unpack(value))
  take_values(run, reply, result)
  relay_conditions(result$conditions, reply$rank)
}

convert_each <- function(result, index, convert) {
  for (i in seq_along(result$values)) {
    result$values[i] <- tryCatch(
      list(convert(result$values[[i]], sprintf("result[[%d]]", index[[i]]))),
      error = function(error) {
        result$failed <<- union(result$failed, index[[i]])
        list(try_error_value(error))
      }
    )
  }
  result
}

# A calling handler for conditions that should not wait for the end of their task, as progressr's.
relay_at_once <- function(condition) {
  suppressWarnings(cpp_send_interim(list(result = portable_condition(condition))))
  tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
}
