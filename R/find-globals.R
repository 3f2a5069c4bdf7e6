# Finds what code needs from the master in order to run on a slave.

# Collects the `globals` (a named list) and attached `packages` that code and values use, following
# the functions that it meets. Other variables travel inside their closures. Names in `ignore` are
# neither collected nor followed. `home` is where the code runs. `guessed` and `withheld` name
# globals (find-guesses.R), and `exports` gives the package of each name that comes from one.
new_needs <- function(home, ignore = character()) {
  needs <- new.env(parent = emptyenv())
  needs$home <- home
  needs$globals <- list()
  needs$exports <- character()
  needs$doubt <- doubts$none
  needs$ignore <- c(ignore, ".Random.seed")
  needs$seen <- utils::hashtab("identical")
  needs$pending <- list()
  needs$done <- 0L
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
  add_guesses(needs, found[[3L]], needs$home, doubts$quoted)
  # For update() on a model's call.
  add_guesses(needs, found[[4L]], needs$home, doubts$possible)
}

need_code <- function(needs, code, env) {
  key <- list(code, env, needs$doubt)
  if (is.null(needs$seen[[key]])) {
    needs$seen[[key]] <- TRUE
    needs$pending[[length(needs$pending) + 1L]] <- key
  }
}

# Works through the queue, and then through the guesses. `on_local` is called with the name, value
# and environment of each variable that is neither global nor a package's, and says whether to
# follow it.
resolve_needs <- function(needs, on_local = NULL) {
  # These options travel.
  guess_named_functions(needs, c(getOption("contrasts"), getOption("na.action")))
  read_pending(needs, on_local)
  repeat {
    guess_methods(needs)
    if (length(needs$guesses) == 0L) break
    follow_guesses(needs, on_local)
  }
  attached <- attached_packages()
  needs$packages <- attached[basename(attached) %in% needs$exports]
  needs$exports <- contested_exports(needs$exports)
  needs
}

read_pending <- function(needs, on_local) {
  while (needs$done < length(needs$pending)) {
    needs$done <- needs$done + 1L
    key <- needs$pending[[needs$done]]
    need_mentions(needs, key[[1L]], key[[2L]], on_local)
  }
}

need_mentions <- function(needs, code, env, on_local, bound = character()) {
  mentions <- read_mentions(code, env)
  needs$words <- union(needs$words, mentions$words)
  needs$called <- c(needs$called, mentions$called, mentions$callees)
  if (length(mentions$values) > 0L) need_value(needs, mentions$values)
  for (name in setdiff(mentions$names, c(bound, needs$ignore, "..."))) {
    need_name(needs, name, env, on_local)
  }
  for (name in setdiff(mentions$callees, c(bound, needs$ignore, "..."))) {
    need_name(needs, name, env, on_local, hidden = TRUE)
  }
  add_guesses(needs, mentions$likely, env, doubts$likely, bound)
  add_guesses(needs, mentions$quoted, env, doubts$quoted, bound)
  add_guesses(needs, mentions$possibly, env, doubts$possible, bound)
  # A call passes over a local variable that turns out to be no function.
  shadowed <- c(mentions$shadowed, mentions$called[mentions$called %in% bound])
  add_guesses(needs, shadowed, env, doubts$possible, hidden = TRUE)
  guess_named_functions(needs, mentions$strings)
  # A wrapper such as memoise's takes the user's function out of its own environment.
  if (is.function(code) && "parent.env" %in% mentions$names && !is_on_search_path(env)) {
    add_guesses(needs, names(env), env, doubts$evaluated, hidden = TRUE)
  }
}

# A call skips variables that are not functions, so the search goes on until it finds one.
need_name <- function(needs, name, env, on_local = NULL, hidden = FALSE) {
  while (!is.null(env <- environment_of(name, env)) && !is_package_code(env)) {
    label <- environmentName(env)
    if (startsWith(label, "package:")) {
      needs$exports[[name]] <- sub("^package:", "", label)
      break
    }
    if (needs$doubt > doubts$likely && cpp_is_lazy(as.name(name), env)) {
      leave_unread(needs, name, env)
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
    yields <- needs$doubt == doubts$possible
    if (name %in% names(needs$globals) && (yields || !name %in% needs$guessed)) {
      return()
    }
    if (!admit_guess(needs, name, value, "withheld")) {
      return()
    }
    needs$globals[name] <- list(value)
    needs$guessed <- c(needs$guessed[needs$guessed != name], if (yields) name)
  } else if (!is.null(on_local) && !on_local(name, value, env)) {
    return()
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
