# Follows R's scopes through code from plain_code(), to tell how sure each read is.

quoting_functions <- c(
  "quote", "bquote", "substitute", "expression", "alist", "library", "require", "data"
)

# findGlobals() takes a name for local everywhere once it has met it as a local anywhere. This
# follows R's scopes and branches instead. A read is `likely` to reach outside the code if no
# assignment can come before it, and `possibly` does if one may. Reads in `quoted` code are apart.
outside_reads <- function(code) {
  reads <- new.env(parent = emptyenv())
  for (kind in c("likely", "possibly", "quoted", "called", "assigned")) reads[[kind]] <- character()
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
  if (is.symbol(code[[1L]]) && !head %in% reads$called) reads$called <- c(reads$called, head)
  quoted <- quoted || head %in% quoting_functions
  for (part in as.list(code)) {
    after <- scan_code(part, bound, reads, quoted)
    # Other functions may evaluate an argument elsewhere, or never.
    if (head %in% c("{", "(")) bound <- after
  }
  bound
}

note_read <- function(name, bound, reads, quoted) {
  if (startsWith(name, "..")) {
    name <- sub("^[.][.]([0-9]+|[.]elt)$", "...", name)
    # In data.table's DT[, ..cols] that is the variable `cols`.
    if (!startsWith(name, "...")) note_read(substring(name, 3L), bound, reads, quoted)
  }
  if (nzchar(name) && !name %in% bound) {
    kind <- if (name %in% reads$assigned) "possibly" else if (quoted) "quoted" else "likely"
    if (!name %in% reads[[kind]]) reads[[kind]] <- c(reads[[kind]], name)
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
