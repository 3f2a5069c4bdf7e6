# Finds what code needs from the master in order to run on a slave.

# Collects the `globals` (a named list) and attached `packages` that code and values use, following
# the functions that it meets. Other variables travel inside their closures. Names in `ignore` are
# neither collected nor followed.
new_needs <- function(ignore = character()) {
  needs <- new.env(parent = emptyenv())
  needs$globals <- list()
  needs$packages <- character()
  needs$ignore <- c(ignore, ".Random.seed", "...")
  needs$seen <- utils::hashtab("identical")
  needs$pending <- list()
  needs$words <- character()
  needs
}

# Queues the functions and formulas in `value`.
need_value <- function(needs, value) {
  found <- cpp_find_code(value)
  needs$words <- union(needs$words, found[[2L]])
  for (code in found[[1L]]) {
    env <- environment(code)
    # A package's own functions find what they need, but those that it made may hold the user's.
    if (is.environment(env) && !isNamespace(env)) {
      need_code(needs, if (is.function(code)) code else as.call(as.list(code)), env)
    }
  }
}

need_code <- function(needs, code, env) {
  key <- list(code, env)
  if (is.null(needs$seen[[key]])) {
    needs$seen[[key]] <- TRUE
    needs$pending[[length(needs$pending) + 1L]] <- key
  }
}

# Works through the queue. `on_local` is called with the name, value and environment of each
# variable that is neither global nor a package's.
resolve_needs <- function(needs, on_local = NULL) {
  done <- 0L
  repeat {
    if (done == length(needs$pending)) need_methods(needs)
    if (done == length(needs$pending)) break
    done <- done + 1L
    need_mentions(needs, needs$pending[[done]][[1L]], needs$pending[[done]][[2L]], on_local)
  }
  attached <- attached_packages()
  needs$packages <- attached[basename(attached) %in% needs$packages]
  needs
}

need_mentions <- function(needs, code, env, on_local, bound = character()) {
  mentions <- read_mentions(code, env)
  needs$words <- union(needs$words, mentions$words)
  for (name in setdiff(mentions$names, c(bound, needs$ignore))) {
    need_name(needs, name, env, on_local)
  }
  for (name in setdiff(mentions$callees, c(bound, needs$ignore))) {
    need_name(needs, name, env, on_local, hidden = TRUE)
  }
}

# No code names an S3 method, and without it a slave would quietly run the default one.
need_methods <- function(needs) {
  global <- globalenv()
  dotted <- grep("^[^.].*[.].", names(global), value = TRUE)
  for (name in setdiff(dotted, c(names(needs$globals), needs$ignore))) {
    dots <- gregexpr(".", name, fixed = TRUE)[[1L]]
    halves <- c(substring(name, 1L, dots - 1L), substring(name, dots + 1L))
    if (any(halves %in% needs$words) && is_s3_method(name, global)) need_name(needs, name, global)
  }
}

is_s3_method <- function(name, env) {
  exists(name, env, mode = "function", inherits = FALSE) &&
    isTRUE(tryCatch(utils::isS3method(name, envir = env), condition = function(problem) FALSE))
}

# Reading code takes far longer than a small map does, so the answers are kept.
read_code <- new.env(parent = emptyenv())

# The free `names` in code, the strings that may name `callees`, and all its `words`.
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
    mentions <- list(
      names = union(names, strings[callers %in% c("get", "get0")]),
      callees = unique(strings[grepl("apply$|^(do.call|match.fun|Map|Reduce|outer)$", callers)]),
      words = union(names, strings)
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

# A call skips variables that are not functions, so the search goes on until it finds one.
need_name <- function(needs, name, env, on_local = NULL, hidden = FALSE) {
  while (!is.null(env <- environment_of(name, env)) && !is_package_code(env)) {
    label <- environmentName(env)
    if (startsWith(label, "package:")) {
      needs$packages <- c(needs$packages, sub("^package:", "", label))
      break
    }
    # An argument that is missing, or fails, is for the slave to report if the code does use it.
    value <- tryCatch(list(get(name, env, inherits = FALSE)), error = function(e) NULL)
    if (!is.null(value) && (!hidden || is.function(value[[1L]]))) {
      need_variable(needs, name, value[[1L]], env, on_local)
    }
    if (is.function(value[[1L]])) break
    hidden <- TRUE
    env <- parent.env(env)
  }
}

need_variable <- function(needs, name, value, env, on_local) {
  if (is_on_search_path(env)) {
    if (name %in% names(needs$globals)) {
      return()
    }
    needs$globals[name] <- list(value)
  } else if (!is.null(on_local)) {
    on_local(name, value, env)
  }
  need_value(needs, value)
}

environment_of <- function(name, env) {
  while (!identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    env <- parent.env(env)
  }
}

is_package_code <- function(env) {
  identical(env, baseenv()) || isNamespace(env) || startsWith(environmentName(env), "imports:")
}

is_on_search_path <- function(env) {
  identical(env, globalenv()) ||
    (!is.null(attr(env, "name")) && any(vapply(seq_along(search()), is_at_position, NA, env)))
}

is_at_position <- function(position, env) identical(as.environment(position), env)
