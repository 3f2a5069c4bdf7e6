# Reads the names in one piece of code, for find-globals.R to look up.

# Reading code takes far longer than a small map does, so the answers are kept.
read_code <- new.env(parent = emptyenv())

# The free `names` in code, further ones that it `likely` or `possibly` reads, its `strings`, those
# that name `callees`, and all its `words`.
read_mentions <- function(code, env) {
  if (is.null(read_code$known) || utils::numhash(read_code$known) > 500L) {
    read_code$known <- utils::hashtab("identical")
  }
  key <- if (is.function(code)) call("function", formals(code), body(code)) else code
  mentions <- utils::gethash(read_code$known, key)
  if (is.null(mentions)) {
    names <- globals::findGlobals(code, envir = env, substitute = FALSE, dotdotdot = "ignore")
    strings <- quoted_words(key)
    callers <- names(strings)
    reads <- outside_reads(key)
    mentions <- list(
      names = union(names, strings[callers %in% c("get", "get0")]),
      likely = setdiff(reads$likely, names),
      possibly = setdiff(reads$possibly, c(names, reads$likely)),
      strings = unique(strings),
      callees = unique(strings[grepl("apply$|^(do.call|match.fun|Map|Reduce|outer)$", callers)]),
      words = unique(c(names, strings, reads$likely, reads$possibly))
    )
    utils::sethash(read_code$known, key, mentions)
  }
  mentions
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
    if (length(found) > 0L) {
      caller <- function_name(parts)
      # get("x", other) does not look here.
      if (startsWith(caller, "get") && length(parts) > 2L) caller <- ""
      words <- c(words, stats::setNames(found, rep(caller, length(found))))
    }
  }
  words
}

quoting_functions <- c(
  "quote", "bquote", "substitute", "expression", "alist", "library", "require", "data"
)

# findGlobals() takes a name for local everywhere once it has met it as a local anywhere. This
# follows R's scopes and branches instead. A read is `likely` to reach outside the code if no
# assignment can come before it, and `possibly` does if one may, or if it is quoted.
outside_reads <- function(code) {
  reads <- list2env(list(likely = character(), possibly = character(), assigned = character()))
  scan_code(code, character(), reads, FALSE)
  reads
}

# Adds to `reads`. Takes and gives the names that are sure to be `bound` before and after `code`.
scan_code <- function(code, bound, reads, quoted) {
  if (is.symbol(code)) note_read(as.character(code), bound, reads, quoted)
  if (!is.call(code)) {
    return(bound)
  }
  head <- function_name(code)
  scan <- if (is.symbol(code[[1L]]) && length(code) > 2L) syntax_scanner(head)
  if (!is.null(scan)) {
    return(scan(code, bound, reads, quoted))
  }
  quoted <- quoted || head %in% quoting_functions
  for (i in seq_along(code)) {
    after <- scan_code(code[[i]], bound, reads, quoted)
    # Other functions may evaluate an argument elsewhere, or never.
    if (head %in% c("{", "(")) bound <- after
  }
  bound
}

note_read <- function(name, bound, reads, quoted) {
  name <- sub("^[.][.]([0-9]+|[.]elt)$", "...", name)
  if (nzchar(name) && !name %in% bound) {
    kind <- if (quoted || name %in% reads$assigned) "possibly" else "likely"
    reads[[kind]] <- union(reads[[kind]], name)
  }
}

syntax_scanner <- function(head) {
  switch(head,
    `function` = scan_function,
    `<-` = ,
    `=` = scan_assignment,
    `if` = scan_if,
    `for` = scan_for,
    `$` = ,
    `@` = function(code, ...) scan_code(code[[2L]], ...),
    `::` = ,
    `:::` = function(code, bound, ...) bound
  )
}

scan_function <- function(code, bound, reads, quoted) {
  assigned <- reads$assigned
  parts <- c(as.list(code[[2L]]), list(code[[3L]]))
  for (i in seq_along(parts)) scan_code(parts[[i]], c(bound, names(code[[2L]])), reads, quoted)
  reads$assigned <- assigned
  bound
}

scan_assignment <- function(code, bound, reads, quoted) {
  target <- code[[2L]]
  while (is.call(target) && length(target) > 1L) target <- target[[2L]]
  name <- if (is.symbol(target) || is.character(target)) as.character(target)
  # A function that calls itself does so after the assignment.
  if (is.call(code[[3L]]) && function_name(code[[3L]]) == "function") bound <- c(bound, name)
  bound <- scan_code(code[[3L]], bound, reads, quoted)
  if (is.call(code[[2L]])) scan_code(code[[2L]], bound, reads, quoted)
  reads$assigned <- union(reads$assigned, name)
  union(bound, name)
}

scan_if <- function(code, bound, reads, quoted) {
  bound <- scan_code(code[[2L]], bound, reads, quoted)
  after <- scan_code(code[[3L]], bound, reads, quoted)
  if (length(code) > 3L) intersect(after, scan_code(code[[4L]], bound, reads, quoted)) else bound
}

scan_for <- function(code, bound, reads, quoted) {
  bound <- c(scan_code(code[[3L]], bound, reads, quoted), all.names(code[[2L]]))
  scan_code(code[[length(code)]], bound, reads, quoted)
  bound
}
