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
  needs
}

# Queues the functions and formulas in `value`, which may be a list of them.
need_value <- function(needs, value, depth = 3L) {
  if (typeof(value) == "closure" || inherits(value, "formula")) {
    env <- environment(value)
    # A package's own functions find what they need, but those that it made may hold the user's.
    if (is.environment(env) && !isNamespace(env)) {
      need_code(needs, if (is.function(value)) value else as.call(as.list(value)), env)
    }
  } else if (typeof(value) == "list" && depth > 0L) {
    value <- unclass(value)
    for (part in value[!vapply(value, is.atomic, NA)]) need_value(needs, part, depth - 1L)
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
  while (done < length(needs$pending)) {
    done <- done + 1L
    code <- needs$pending[[done]][[1L]]
    env <- needs$pending[[done]][[2L]]
    for (name in setdiff(free_names(code, env), needs$ignore)) need_name(needs, name, env, on_local)
  }
  attached <- sub("^package:", "", search())
  needs$packages <- attached[attached %in% needs$packages]
  needs
}

# Reading code takes far longer than a small map does, so the answers are kept.
read_code <- new.env(parent = emptyenv())

free_names <- function(code, env) {
  if (is.null(read_code$names) || utils::numhash(read_code$names) > 500L) {
    read_code$names <- utils::hashtab("identical")
  }
  key <- if (is.function(code)) call("function", formals(code), body(code)) else code
  names <- utils::gethash(read_code$names, key)
  if (is.null(names)) {
    names <- globals::findGlobals(code, envir = env, substitute = FALSE, dotdotdot = "ignore")
    utils::sethash(read_code$names, key, names)
  }
  names
}

# A call skips variables that are not functions, so the search goes on until it finds one.
need_name <- function(needs, name, env, on_local = NULL) {
  hidden <- FALSE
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
