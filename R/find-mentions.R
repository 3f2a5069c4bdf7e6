# Reads the names in one piece of code, for find-globals.R to look up.

# Reading code takes far longer than a small map does, so the answers are kept.
read_code <- new.env(parent = emptyenv())

# The free `names` in code, further ones that it `likely` or `possibly` reads or has `quoted`, those
# that are `called` and of these the `shadowed` ones that are local too, its `strings`, those that
# name `callees`, all its `words`, and the `values` that were put into it.
read_mentions <- function(code, env) {
  if (is.null(read_code$known) || utils::numhash(read_code$known) > 500L) {
    read_code$known <- utils::hashtab("identical")
  }
  key <- if (is.function(code)) call("function", formals(code), body(code)) else code
  mentions <- utils::gethash(read_code$known, key)
  if (is.null(mentions)) {
    mentions <- tryCatch(list_mentions(key, is.function(code), env), stackOverflowError = too_deep)
    utils::sethash(read_code$known, key, mentions)
  }
  mentions
}

too_deep <- function(error) {
  abort(
    "The code is nested too deeply to search it for global variables.",
    details = paste(
      "Use `.globals = FALSE` (for foreach, `.noexport`),",
      "and send what it needs with mpi.bcast.Robj2slave()."
    ),
    call = NULL
  )
}

list_mentions <- function(code, is_function, env) {
  inlined <- new.env(parent = emptyenv())
  code <- plain_code(code, inlined)
  reads <- outside_reads(code)
  strings <- quoted_words(code)
  callers <- names(strings)
  if (is_function) code <- as.function(c(as.list(code[[2L]]), list(code[[3L]])), env)
  # It refuses some code that R accepts as long as it does not run, such as y ~ (1 = 2).
  names <- tryCatch(
    globals::findGlobals(code, envir = env, substitute = FALSE, dotdotdot = "ignore"),
    error = function(e) character()
  )
  list(
    names = union(names, strings[callers %in% c("get", "get0")]),
    likely = setdiff(reads$likely, names),
    quoted = setdiff(reads$quoted, c(names, reads$likely)),
    possibly = setdiff(reads$possibly, c(names, reads$likely)),
    called = reads$called,
    shadowed = setdiff(reads$called, c(names, reads$likely, reads$quoted, reads$possibly)),
    strings = unique(strings),
    callees = unique(strings[grepl("apply$|^(do.call|match.fun|Map|Reduce|outer)$", callers)]),
    words = unique(c(names, strings, reads$likely, reads$quoted, reads$possibly)),
    values = inlined$values
  )
}

# Code with the same names that is safe to walk. It has no empty arguments, the functions and lists
# that bquote() put there are moved to `inlined`, and a + b + c is one call, since a formula of
# thousands of terms is otherwise that many levels deep.
plain_code <- function(code, inlined) {
  if (is.symbol(code)) {
    return(if (nzchar(code)) code)
  }
  if (typeof(code) == "pairlist") {
    return(as.pairlist(lapply(code, plain_code, inlined)))
  }
  if (!is.call(code)) {
    if (is.recursive(code)) inlined$values <- c(inlined$values, list(code))
    return(if (is.atomic(code) && !is.object(code) && length(code) == 1L) code)
  }
  parts <- as.list(unclass(code))
  later <- list()
  while (is_operation(parts) && is.call(parts[[2L]]) && is_operation(unclass(parts[[2L]]))) {
    later[[length(later) + 1L]] <- as.call(parts[-2L])
    parts <- as.list(unclass(parts[[2L]]))
  }
  parts <- lapply(c(parts, rev(later)), plain_code, inlined)
  if (is.null(parts[[1L]])) parts[[1L]] <- quote(list)
  as.call(parts)
}

is_operation <- function(parts) {
  length(parts) == 3L && is.symbol(parts[[1L]]) &&
    grepl("^([-+*/:]|[|&]+|%.*%)$", as.character(parts[[1L]]), useBytes = TRUE)
}

# The strings in code that could be names, each named by the function that is given it.
quoted_words <- function(code) {
  words <- character()
  pending <- list(list(code))
  while (length(pending) > 0L) {
    parts <- pending[[1L]]
    are_code <- vapply(parts, function(part) is.call(part) || is.pairlist(part), NA)
    pending <- c(pending[-1L], lapply(parts[are_code], as.list))
    found <- unlist(parts[vapply(parts, is.character, NA) & lengths(parts) == 1L])
    found <- found[!is.na(found) & nchar(found, "bytes") %in% 1:256]
    if (length(found) > 0L) found <- found[validEnc(found) & Encoding(found) != "bytes"]
    if (length(found) > 0L) {
      caller <- function_name(parts)
      # get("x", other) does not look here.
      if (startsWith(caller, "get") && length(parts) > 2L) caller <- ""
      words <- c(words, stats::setNames(found, rep(caller, length(found))))
    }
  }
  words
}
