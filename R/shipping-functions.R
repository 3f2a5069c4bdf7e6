# Copies of a class's `pack` and `unpack` that work in a process without the script's variables.

# Gives the `functions`, each in new environments that hold only what it names, and the `helpers`
# that they call, for have_changed(). Objects of `class` stay behind, since they need these.
self_contained <- function(functions, class) {
  state <- list2env(list(copies = utils::hashtab("address"), helpers = list(), class = class))
  functions <- lapply(functions, with_own_scope, state)
  list(functions = functions, helpers = state$helpers)
}

have_changed <- function(helpers) {
  is_same <- function(helper) {
    identical(get0(helper$name, helper$home, "function"), helper$value, extptr.as.ref = TRUE)
  }
  !all(vapply(helpers, is_same, NA))
}

with_own_scope <- function(value, state) {
  home <- if (typeof(value) == "closure" && !isS4(value)) environment(value)
  if (is.null(home) || !identical(topenv(home, NULL), globalenv())) {
    return(value)
  }
  named <- suppressWarnings(codetools::findGlobals(value, merge = FALSE))
  for (name in named$functions) carry_variable(name, "function", home, state)
  for (name in named$variables) carry_variable(name, "any", home, state)
  environment(value) <- copy_of_scope(home, state)
  value
}

copy_of_scope <- function(env, state) {
  if (is.null(state$copies[[env]])) {
    is_top <- identical(env, globalenv()) || identical(env, emptyenv())
    parent <- if (is_top) env else copy_of_scope(parent.env(env), state)
    state$copies[[env]] <- new.env(parent = parent)
  }
  state$copies[[env]]
}

carry_variable <- function(name, mode, home, state) {
  # An argument may be missing, or fail.
  value <- quietly(get0(name, home, mode))
  if (mode == "function" || is.function(value)) {
    helper <- list(name = name, home = home, value = quietly(get0(name, home, "function")))
    state$helpers[[length(state$helpers) + 1L]] <- helper
  }
  place <- quietly(place_of(name, mode, home))
  if (is.null(place) || identical(place$owner, baseenv())) {
    return()
  }
  scope <- copy_of_scope(place$scope, state)
  if (exists(name, scope, inherits = FALSE)) {
    return()
  }
  label <- environmentName(place$owner)
  if (startsWith(label, "package:") && isNamespaceLoaded(substring(label, 9L))) {
    export <- call("::", as.name(substring(label, 9L)), as.name(name))
    makeActiveBinding(name, as.function(list(export), baseenv()), scope)
  } else if (is.function(value) || (!inherits(value, state$class) && travels_whole(value))) {
    scope[[name]] <- NULL # ends a recursion
    scope[[name]] <- with_own_scope(value, state)
  }
}

# The `owner` of a variable, and its `scope`: the same, or the global one for all behind that.
place_of <- function(name, mode, env) {
  scope <- env
  while (!identical(env, emptyenv())) {
    if (!identical(scope, globalenv())) scope <- env
    if (exists(name, env, mode = mode, inherits = FALSE)) {
      get(name, env, inherits = FALSE)
      return(list(owner = env, scope = scope))
    }
    env <- parent.env(env)
  }
}

travels_whole <- function(value) {
  no <- function(condition) FALSE
  tryCatch(is.null(cpp_inspect(value, "x")), rmpipp_unshippable = no, rmpipp_stray_pointer = no)
}
