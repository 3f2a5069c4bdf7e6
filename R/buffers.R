# Receive buffers: the R side of src/r/arguments/buffer.h and typed.h.

#' Make a buffer for a string
#'
#' Text needs no room in rmpipp, so the length matters only in collectives on a plain communicator
#' (see [mpi.comm.spawn()]), where it is the number of bytes that travel.
#'
#' @param length Whole number: how many spaces.
#' @return A string of `length` spaces.
#' @examples
#' string(5)
#' @export
string <- function(length) {
  strrep(" ", check_whole(length))
}

# Writes out each `as_buffer(x)` in `fun`, since one more R function would take a quarter of a small
# message's time. It gives a list of the buffer's value, the variable or element that holds it (or
# NULL) and the caller's frame; or just the vector, if nothing holds it.
with_buffer <- function(fun) {
  template <- quote(switch(.Call(`_rmpipp_cpp_kind_of_buffer`, substitute(x)),
    if (is.atomic(x)) x else list(x, NULL, NULL),
    list(x, substitute(x), pos.to.env(-1L)),
    wrapped_buffer(substitute(x), x, parent.frame())
  ))
  expand <- function(code) {
    if (!is.call(code)) {
      return(code)
    }
    if (!identical(code[[1L]], quote(as_buffer))) {
      return(as.call(lapply(code, expand)))
    }
    do.call(substitute, list(template, list(x = code[[2L]])))
  }
  body(fun) <- expand(body(fun))
  fun
}

# `code` is what the caller wrote for `value`: an element, `(x)` or `x <- double(n)`.
wrapped_buffer <- function(code, value, caller) {
  if (came_through_dots(code, sys.call(sys.parent()))) {
    return(list(value, NULL, NULL))
  }
  place <- cpp_place_in(code)
  if (is.symbol(place)) {
    return(list(value, place, caller))
  }
  # `value` stays unevaluated, or an index such as next_row() would be evaluated twice.
  place <- pin_indices(place, caller)
  list(eval(place, caller), place, caller)
}

# Such code was written in a frame other than the caller's.
came_through_dots <- function(code, call) {
  !any(vapply(as.list(call), identical, NA, code))
}

# `rows[[i]]$x` becomes `rows[[3]]$x`.
pin_indices <- function(code, caller) {
  if (is.symbol(code)) {
    return(code)
  }
  code[[2L]] <- pin_indices(code[[2L]], caller)
  if (identical(code[[1L]], quote(`[[`))) {
    for (k in seq_along(code)[-(1:2)]) code[k] <- list(eval(code[[k]], caller))
  }
  code
}

# If the variable is locked, the assignment goes to a local copy, and so lasts only if the element
# lives in an environment.
assign_element <- function(place, variable, home, value) {
  operator <- if (bindingIsLocked(variable, home)) "<-" else "<<-"
  eval(call(operator, place, value), new.env(parent = home))
  NULL
}

# NULL if `x` cannot be converted.
convert_data <- function(x, mode) {
  if (is.null(x) || is.atomic(x) || is.list(x)) {
    tryCatch(match.fun(paste0("as.", mode))(x), error = function(e) NULL)
  }
}

fits_integer <- function(x) {
  all(x == trunc(x) & abs(x) <= .Machine$integer.max, na.rm = TRUE)
}
