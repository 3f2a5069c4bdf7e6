# What src/r/codec asks of R about the values that it ships.

# False if that raises an error, which is left for the code that needs the value.
try_to_force <- function(symbol, env) {
  tryCatch(
    {
      without_restart_warning(get(as.character(symbol), env, inherits = FALSE))
      TRUE
    },
    error = function(e) FALSE
  )
}

# R warns when it evaluates a promise that has failed before.
without_restart_warning <- function(code) {
  withCallingHandlers(code, warning = function(w) {
    again <- gettext("restarting interrupted promise evaluation", domain = "R")
    if (identical(conditionMessage(w), again)) invokeRestart("muffleWarning")
  })
}

# A list of a hash table's keys, and one of its values, named by those keys that are strings.
hashtab_entries <- function(table) {
  utils::gethash(table, NULL) # has R put a newly read table in order
  keys <- values <- vector("list", utils::numhash(table))
  labels <- character(length(keys))
  count <- 0L
  utils::maphash(table, function(key, value) {
    count <<- count + 1L
    keys[count] <<- list(key)
    values[count] <<- list(value)
    if (is.character(key) && length(key) == 1L) labels[[count]] <<- key
  })
  list(keys, stats::setNames(values, labels))
}

empty_hashtab <- function(table) utils::hashtab(utils::typhash(table))

fill_hashtab <- function(table, entries) {
  utils::clrhash(table)
  for (i in seq_along(entries[[1L]])) utils::sethash(table, entries[[1L]][[i]], entries[[2L]][[i]])
}

# Its `...` holds a promise to run `code` in `env`.
frame_with_promise <- function(code, env) {
  do.call(function(...) environment(), list(code), envir = env)
}

refuse_unreadable <- function(error) {
  abort(
    "A message is damaged, or from a later version of R than this one.",
    details = c(conditionMessage(error), "Use the same version of R on all hosts.")
  )
}
