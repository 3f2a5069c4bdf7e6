# A map sees the master's session. This is the master's side: it describes the session, and supplies
# the values that slaves fetch. The slaves' side begins in mirror-slave.R.
#
# A value is known by a place and a name. A place is the global environment, an attached list, the
# frames around a foreach loop, or "session" for the parts of the description itself.

global_place <- ".GlobalEnv"

# `open` has the mirrors of the running maps by their numbers, and `kept` the variables that hosts
# may be keeping for later maps.
mirrors <- list2env(list(open = list(), kept = list()))

# `only` narrows the packages, and `extra` adds some. `frames` are those around a foreach loop,
# innermost first. `given` are values that stand in for global variables.
new_mirror <- function(only = NULL, extra = character(), frames = list(), given = list()) {
  search <- search_entries()
  lists <- search$envs[!search$is_package]
  mirror <- new.env(parent = emptyenv())
  mirror$places <- c(list(.GlobalEnv = globalenv()), lists)
  mirror$frames <- frames
  mirror$given <- given
  mirror$reads <- mirror$environments <- list()
  mirror$parts <- list(methods = describe_methods())
  mirror$parts$description <- list(
    names = lapply(mirror$places, names), search = names(search$envs),
    packages = describe_packages(search$envs[search$is_package], only, extra),
    settings = describe_settings(),
    methods = if (!is.null(mirror$parts$methods)) quiet_digest(mirror$parts$methods)
  )
  if (!identical(mirror$parts$description, mirrors$description)) {
    mirrors$digest <- quiet_digest(mirror$parts$description)
    mirrors$description <- mirror$parts$description
  }
  mirror$digest <- mirrors$digest
  mirror
}

# Pointers are complained of if the value is sent.
quiet_digest <- function(value) suppressWarnings(cpp_digest(value))

# What is attached, in order and by distinct names. What pkgload has attached counts as a list.
search_entries <- function() {
  labels <- search()
  positions <- which(!labels %in% c(".GlobalEnv", "Autoloads"))
  list(
    envs = stats::setNames(lapply(positions, as.environment), make.unique(labels[positions])),
    is_package = is_installed_package(labels[positions])
  )
}

open_mirror <- function(run) {
  mirror <- run$mirror
  mirror$comm <- run$comm
  mirror$call <- run$call
  mirrors$open[[as.character(run$job$id)]] <- mirror
  is_gone <- vapply(mirrors$kept, function(kept) !has_variable(mirror, kept), NA)
  discard_values(mirror, mirrors$kept[is_gone])
  mirrors$kept <- mirrors$kept[!is_gone]
}

has_variable <- function(mirror, variable) {
  env <- mirror$places[[variable[[1L]]]]
  variable[[2L]] %in% names(mirror$given) ||
    (!is.null(env) && exists(variable[[2L]], env, inherits = FALSE)) ||
    (variable[[1L]] == "session" && !is.null(mirror$parts[[variable[[2L]]]]))
}

close_mirror <- function(run) {
  mirrors$open[[as.character(run$job$id)]] <- NULL
  if (cpp_comm_size(run$comm) > 0L) discard_values(run$mirror, run$mirror$passing)
}

discard_values <- function(mirror, variables) {
  for (variable in variables) cpp_discard(mirror$comm, variable[[1L]], variable[[2L]], mirror$call)
}

# Every variable that goes to the slaves, ahead or on demand, is noted here: `reads` has the place
# and name of each, and value_in() its value.
note_read <- function(mirror, place, name, value) {
  variable <- c(place, name)
  mirror$reads[[length(mirror$reads) + 1L]] <- variable
  if (is.environment(value) && place != "local") {
    mirror$environments[[length(mirror$environments) + 1L]] <- list(value, variable)
  }
}

value_in <- function(mirror, place, name) {
  if (place == global_place && name %in% names(mirror$given)) {
    return(mirror$given[[name]])
  }
  env <- if (place == "local") frame_with(name, mirror$frames) else mirror$places[[place]]
  without_restart_warning(get(name, env, inherits = FALSE))
}

frame_with <- function(name, frames) Find(function(env) exists(name, env, inherits = FALSE), frames)

# The engine calls this, from whichever wait the master is in, when a slave waits for a value.
serve_want <- function(want, map, place, name) {
  mirror <- mirrors$open[[as.character(map)]]
  if (is.null(mirror)) {
    return()
  }
  supply <- function(value, label = name) cpp_supply(mirror$comm, want, value, label, mirror$call)
  # Hosts keep the session's variables and its description, and nothing of one map alone.
  variable <- list(c(place, name))
  if (place == "local" || (place == "session" && name == "job")) {
    mirror$passing <- union(mirror$passing, variable)
  } else {
    mirrors$kept <- union(mirrors$kept, variable)
  }
  if (!identical(variable[[1L]], c("session", "description"))) mirror$has_supplied <- TRUE
  mirror$is_supplying <- !identical(variable[[1L]], c("session", "job"))
  prerequisites$at_hand <- mirror$prerequisites
  on.exit({
    mirror$is_supplying <- FALSE
    prerequisites$at_hand <- NULL
  })
  if (place == "session") {
    return(supply(mirror$parts[[name]], if (name == "tied") "" else name))
  }
  if (startsWith(place, "pointer in ")) {
    value <- variable_for_slaves(mirror, sub("pointer in ", "", place, fixed = TRUE), name, FALSE)
    return(supply(cpp_references(list(value))$has_pointer))
  }
  tryCatch(
    supply(variable_for_slaves(mirror, place, name)),
    rmpipp_unshippable = function(error) {
      error$message <- join_lines(error$message, paste(
        "Or give each slave its own with mpi_setup().",
        "`.noexport` and `.globals` keep a variable from the slaves."
      ))
      supply(stand_in(error = error[c("message", "path")], class = class(error)))
    }
  )
}

# What a slave gets in place of a value.
stand_in <- function(..., class = NULL) {
  fields <- list(...)
  if (!is.null(class)) class(fields$error) <- class
  structure(fields, class = "rmpipp_stand_in")
}

variable_for_slaves <- function(mirror, place, name, is_read = TRUE) {
  value <- tryCatch(
    value_in(mirror, place, name),
    error = function(error) stand_in(error = portable_condition(error))
  )
  if (!is_read) {
    return(value)
  }
  # Two names for one environment, such as an R6 object, must stay that.
  first <- if (is.environment(value)) {
    Find(function(x) identical(x[[1L]], value), mirror$environments)
  }
  note_read(mirror, place, name, value)
  if (!is.null(first) && !identical(first[[2L]], c(place, name))) {
    stand_in(same_as = first[[2L]])
  } else if (place == "local" && is_loop_function(value, mirror$frames[[1L]])) {
    stand_in(local_function = `environment<-`(value, globalenv()))
  } else {
    value
  }
}

# What a slave lacks of the session is told once for each pool.
warn_of_lacks <- function(comm, rank, lacks) {
  key <- paste(pool_id(comm), names(lacks))
  for (i in which(!key %in% mirrors$told)) {
    mirrors$told <- c(mirrors$told, key[[i]])
    warn(
      sprintf("Slave %d could not %s, and works without that.", rank, names(lacks)[[i]]),
      "rmpipp_slave_warning", lacks[[i]],
      ranks = rank
    )
  }
}
