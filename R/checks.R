# Argument checks. Each returns the value in its plain form, or raises an error that names it.

refuse <- function(name, wanted, value) {
  abort(sprintf("`%s` must be %s, not %s.", name, wanted, describe_value(value)))
}

describe_value <- function(value) {
  if (is.null(value) || (is.atomic(value) && length(value) == 1L && !is.object(value))) {
    text <- one_line(value)
    # 0.07 * 100 would otherwise be refused as "7".
    is_rounded <- is.double(value) && is.finite(value) && as.double(as.character(value)) != value
    return(if (is_rounded && !grepl(".", text, fixed = TRUE)) sprintf("%.17g", value) else text)
  }
  if (is.function(value)) {
    return("a function")
  }
  sprintf("an object of class %s and length %.0f", class(value)[[1L]], length(value))
}

one_line <- function(code, width = 80L) {
  # Each line takes at least two characters, so code that is cut here is also marked as cut.
  join_code(deparse(code, width.cutoff = 200L, nlines = width %/% 2L + 1L, control = NULL), width)
}

# deparse() ends a line with a space if the statement goes on, and starts a new one at `else`.
join_code <- function(lines, width) {
  following <- trimws(c(lines[-1L], "}"))
  goes_on <- grepl("[ {]$", lines) | grepl("^([}]|else )", following)
  text <- trimws(paste0(trimws(lines), ifelse(goes_on, " ", "; "), collapse = ""))
  if (nchar(text) > width) paste0(substr(text, 1L, width - 3L), "...") else text
}

is_number <- function(value) {
  is.numeric(value) && length(value) == 1L && !is.na(value)
}

check_whole <- function(value, min = 0, max = .Machine$integer.max,
                        name = deparse(substitute(value))) {
  if (!is_number(value) || value != trunc(value) || value < min || value > max) {
    upper <- if (max < .Machine$integer.max) sprintf("to %.0f", max) else "upwards"
    refuse(name, sprintf("a whole number from %.0f %s", min, upper), value)
  }
  as.integer(value)
}

# Bare numbers, or NULL for what is no length of time. The package units would drop its unit.
as_seconds <- function(value) {
  if (inherits(value, "difftime")) {
    as.double(value, units = "secs")
  } else if (is.numeric(value) && !inherits(value, "units")) {
    as.double(value)
  }
}

check_seconds <- function(value, name = deparse(substitute(value))) {
  seconds <- as_seconds(value)
  if (!is_number(seconds) || seconds <= 0) {
    refuse(name, "a positive number of seconds or difftime", value)
  }
  seconds
}

# Old scripts pass 0 and 1 for flags.
check_flag <- function(value, name = deparse(substitute(value))) {
  if (!(is.logical(value) || is.numeric(value)) || length(value) != 1L || is.na(value)) {
    refuse(name, "TRUE or FALSE", value)
  }
  as.logical(value)
}

is_string <- function(value) is.character(value) && length(value) == 1L && !is.na(value)

check_string <- function(value, name = deparse(substitute(value))) {
  if (!is_string(value)) refuse(name, "a single string", value)
  value
}
