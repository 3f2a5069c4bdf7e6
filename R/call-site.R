# The line of the user's script on which a call stands. Under Rscript, calls carry no source
# references, so the script is parsed once and its calls are compared with the one at hand.

# Gives "master.R:18", "master.R:18 or 25" or "". `calls` are those around it, outermost first;
# `call` itself and what lies inside it may be among them. `command` is running_command()'s.
call_site <- function(call, calls = list(), command = running_command()) {
  reference <- attr(call, "srcref")
  if (!is.null(reference)) {
    file <- attr(reference, "srcfile")$filename
    if (is.character(file) && nzchar(file) && file != "<text>") {
      return(paste0(basename(file), ":", reference[[1L]]))
    }
    attr(call, "srcref") <- NULL
  }
  script <- parsed_script()
  matches <- script_matches(script, call)
  if (length(matches) == 0L) {
    return("")
  }
  if (length(matches) > 1L) matches <- in_command(matches, call, command)
  if (length(matches) > 1L) matches <- narrow_matches(script, matches, call, as.list(calls))
  paste0(script$name, ":", list_lines(unique(vapply(matches, `[[`, 0L, "line"))))
}

list_lines <- function(lines, most = 4L) {
  if (length(lines) > most) lines <- c(lines[seq_len(most - 1L)], "later")
  last <- length(lines)
  if (last == 1L) lines else paste(paste(lines[-last], collapse = ", "), "or", lines[[last]])
}

# The absolute path of the script that the job runs, or "".
script_path <- function() {
  from_master <- Sys.getenv("RMPIPP_SCRIPT")
  if (nzchar(from_master)) {
    return(from_master)
  }
  words <- commandArgs()
  words <- words[cumsum(words == "--args") == 0L]
  joined <- words[startsWith(words, "--file=")]
  path <- c(sub("^--file=", "", joined), words[match("-f", words) + 1L])
  if (is.na(path[[1L]])) {
    return("")
  }
  path <- gsub("~+~", " ", path[[1L]], fixed = TRUE)
  # Unlike getwd(), PWD is still the folder in which R started.
  if (startsWith(path, "/")) path else file.path(Sys.getenv("PWD", getwd()), path)
}

script_cache <- new.env(parent = emptyenv())

parsed_script <- function() {
  if (is.null(script_cache$script)) script_cache$script <- parse_script(script_path())
  script_cache$script
}

# A script that is missing, is no plain file, does not parse or is over 1 MB has no calls.
parse_script <- function(path) {
  script <- list(
    name = basename(path), on_slave = nzchar(Sys.getenv("RMPIPP_SCRIPT")),
    calls = new.env(parent = emptyenv())
  )
  size <- file.size(path)
  if (is.na(size) || size == 0 || size > 1e6) {
    return(script)
  }
  old <- options(keep.parse.data = TRUE)
  on.exit(options(old))
  # Unless it is told, the parser counts columns in bytes, and getParseText() in characters.
  code <- if (l10n_info()[["UTF-8"]]) quietly(parse(path, keep.source = TRUE, encoding = "UTF-8"))
  if (is.null(code)) code <- quietly(parse(path, keep.source = TRUE))
  tokens <- quietly(utils::getParseData(code, includeText = FALSE))
  if (is.null(tokens)) {
    return(script)
  }
  rows <- seq_len(nrow(tokens))
  script$tokens <- tokens
  script$parent <- match(tokens$parent, tokens$id)
  script$children <- split(rows, factor(script$parent, rows))
  script$heads <- which(tokens$token %in% c("SYMBOL_FUNCTION_CALL", "SPECIAL"))
  script$names <- gsub("`", "", quietly(token_text(script, script$heads)), fixed = TRUE)
  # A function's name has an expression of its own, and an operator such as %dopar% has not.
  above <- script$parent[script$heads]
  script$enclosing <- ifelse(tokens$token[script$heads] == "SPECIAL", above, script$parent[above])
  script
}

quietly <- function(code) tryCatch(suppressWarnings(code), error = function(e) NULL)

token_text <- function(script, rows) utils::getParseText(script$tokens, script$tokens$id[rows])

code_at <- function(script, row) str2lang(paste0("(", token_text(script, row), ")"))[[2L]]

has_child <- function(script, row, tokens) {
  any(script$tokens$token[script$children[[row]]] %in% tokens)
}

script_matches <- function(script, call) {
  name <- if (is.call(call)) function_name(call) else ""
  if (!nzchar(name)) {
    return(list())
  }
  candidates <- script$calls[[name]]
  if (is.null(candidates)) {
    candidates <- lapply(script$enclosing[script$names == name], describe_script_call, script)
    script$calls[[name]] <- candidates
  }
  candidates[vapply(candidates, function(candidate) identical(candidate$call, call), NA)]
}

describe_script_call <- function(row, script) {
  line <- script$tokens$line1[[row]]
  above <- script$parent[[row]]
  is_piped <- !is.na(above) && has_child(script, above, "PIPE") &&
    row == max(script$children[[above]])
  code <- quietly(code_at(script, if (is_piped) above else row))

  around <- integer()
  while (!is.na(above)) {
    around <- c(around, above)
    above <- script$parent[[above]]
  }
  definitions <- around[vapply(around, has_child, NA, script = script, c("FUNCTION", "'\\\\'"))]
  gives_command <- script$names %in% c("mpi.remote.exec", "mpi.bcast.cmd", "mpi_setup")
  givers <- intersect(around, script$enclosing[gives_command])
  list(
    call = code, row = row, line = line, around = around,
    in_function = length(definitions) > 0L,
    defined_in = unlist(lapply(definitions, assigned_name, script)),
    for_slaves = length(givers) > 0L,
    giver = if (length(givers) > 0L) as.list(quietly(code_at(script, givers[[1L]])))
  )
}

# The `name` of `name <- function(...)`, or NULL.
assigned_name <- function(definition, script) {
  above <- script$parent[[definition]]
  if (!is.na(above) && has_child(script, above, c("LEFT_ASSIGN", "EQ_ASSIGN"))) {
    sub("^.*[$]", "", quietly(token_text(script, script$children[[above]][[1L]])))
  }
}

# Drops the calls that stand in other commands than the one that this slave runs.
in_command <- function(matches, call, command) {
  gives_it <- function(match) any(vapply(match$giver, identical, NA, command[[1L]]))
  is_given <- vapply(matches, gives_it, NA)
  can_run <- is_given | vapply(matches, `[[`, NA, "in_function")
  # A command that was built by code, as with bquote(), stands nowhere in the script.
  is_built <- !any(is_given) && function_name(call) %in% all.names(as.expression(command))
  if (is.null(command) || is_built || !any(can_run)) matches else matches[can_run]
}

narrow_matches <- function(script, matches, call, calls) {
  prefer <- function(test) {
    passed <- vapply(matches, test, NA)
    if (any(passed)) matches[passed] else matches
  }
  matches <- prefer(function(match) {
    if (script$on_slave) match$for_slaves || match$in_function else !match$for_slaves
  })

  own <- Position(function(other) identical(other, call), calls, right = TRUE)
  outer <- rev(if (is.na(own)) calls else calls[seq_len(own - 1L)])
  if (length(outer) == 0L) {
    return(prefer(function(match) !match$in_function))
  }
  for (enclosing in outer[seq_len(min(length(outer), 20L))]) {
    if (length(matches) == 1L) break
    name <- function_name(enclosing)
    rows <- vapply(script_matches(script, enclosing), `[[`, 0L, "row")
    matches <- prefer(function(match) name %in% match$defined_in || any(rows %in% match$around))
  }
  matches
}
