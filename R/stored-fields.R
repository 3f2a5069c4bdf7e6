# Reading files that rmpipp has written, and that may have been damaged since.

# Whether `x` is a list in which each of these fields passes its test.
has_fields <- function(x, ...) {
  tests <- list(...)
  is.list(x) && all(vapply(names(tests), function(name) isTRUE(tests[[name]](x[[name]])), NA))
}

has_format <- function(x, format) {
  has_fields(x, format = function(name) identical(name, format), version = is_number)
}

or_null <- function(test) function(value) is.null(value) || test(value)

is_count <- function(value) {
  is_number(value) && value >= 0 && value <= .Machine$integer.max && value == trunc(value)
}

# NULL if the file is missing or no JSON. jsonlite's parser takes its complaint, which quotes the
# text, for a C format, and so can crash on a damaged file.
read_json_file <- function(path, ...) {
  quietly({
    text <- paste(readLines(path, encoding = "UTF-8"), collapse = "\n")
    if (jsonlite::validate(text)) jsonlite::parse_json(text, ...)
  })
}
