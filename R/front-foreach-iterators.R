# Reading the iterator of a foreach loop.

# Gives a function that gives the next `count` values, or fewer at the end. With `peek`, they are
# left for the next call.
iterator_reader <- function(iterator) {
  ahead <- list()
  has_ended <- FALSE
  function(count, peek = FALSE) {
    values <- ahead
    tryCatch(
      while (!has_ended && length(values) < count) {
        values[[length(values) + 1L]] <- iterators::nextElem(iterator)
      },
      error = function(error) {
        if (!identical(conditionMessage(error), "StopIteration")) stop(error)
        has_ended <<- TRUE
      }
    )
    ahead <<- if (peek) values else list()
    values
  }
}

# The lists that a loop runs over, whose functions may name variables.
lists_behind <- function(iterator) {
  while (!is.null(iterator$ie1)) iterator <- iterator$ie1
  lapply(iterator$iargs, function(source) if (inherits(source, "containeriter")) source$state$obj)
}
