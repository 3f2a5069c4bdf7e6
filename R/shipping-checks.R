# Complaints about what cannot work in another process. src/r/codec/inspection.cpp finds it, and
# gives the steps that lead there from the value called `name`.

refuse_connection <- function(name, steps, ...) {
  if (is_sent_through_shim()) {
    return()
  }
  route <- new_route(name, steps, join_lines(
    "is a connection, which works only in the process that opened it.",
    "Send the file's name or its contents instead, and open it where it is needed."
  ))
  abort(route_message(route), "rmpipp_unshippable", path = route_path(route), route = route)
}

refuse_packing <- function(name, steps, class, error) {
  route <- new_route(name, steps, sprintf(
    "has class %s, and could not be packed: %s",
    encodeString(class, quote = "\""), conditionMessage(error)
  ))
  abort(route_message(route), "rmpipp_unshippable", path = route_path(route), route = route)
}

# R gives a closed connection's number to the next one, so the number alone does not tell.
is_closed_connection <- function(connection) {
  id <- attr(connection, "conn_id")
  current <- tryCatch(getConnection(connection), error = function(e) NULL)
  # What stdout() gives has no id, even when it is a sink.
  !is.null(id) && !identical(attr(current, "conn_id"), id)
}

warn_of_stray <- function(name, steps, is_connection, count) {
  what <- if (is_connection) "a connection" else "an external pointer"
  route <- new_route(name, steps, join_lines(
    sprintf("is %s, which will not work in another process.", what),
    c(
      if (count > 1) sprintf("The same holds for %.0f more in this value.", count - 1),
      "If it is needed there, create it there, for instance with mpi.bcast.cmd(),",
      "or say how its class travels with mpi_register_class()."
    )
  ))
  warn(route_message(route), "rmpipp_stray_pointer", path = route_path(route), route = route)
}

# True once in each call of the user's, however many values it sends and receives.
is_first_stray <- function() {
  frame <- users_call_frame()
  is_first <- is.null(frame$.rmpipp_has_warned)
  frame$.rmpipp_has_warned <- TRUE
  is_first
}

# The outermost of the frames of packages that have led here, such as that of parLapply().
users_call_frame <- function() {
  package <- topenv(environment())
  parents <- sys.parents()
  frames <- sys.frames()
  home <- function(n) if (n > 0L) topenv(frames[[n]], NULL) else globalenv()
  n <- sys.nframe()
  repeat {
    # What C++ or a handler calls has no parent.
    is_callback <- parents[[n]] %in% c(0L, n) && identical(home(n - 1L), package)
    caller <- if (is_callback) n - 1L else parents[[n]]
    if (caller >= n || !isNamespace(home(caller))) break
    # These run the user's code.
    if (any(vapply(c(eval, cpp_serve), identical, NA, sys.function(caller)))) break
    n <- caller
  }
  frames[[n]]
}

# All that a complaint is made of, so that a caller can make it again with another path.
new_route <- function(name, steps, problem) {
  route <- list(preface = "", name = name, steps = steps, problem = problem)
  if (nzchar(name)) {
    return(route)
  }
  start_further(route, name_element(c(steps$name, "")[[1L]], c(steps$position, 1)[[1L]]))
}

# Starts the route where its first step leads, and calls that `name`.
start_further <- function(route, name = route$steps$name[[1L]]) {
  route$name <- name
  route$steps <- lapply(route$steps, `[`, -1L)
  route
}

route_path <- function(route) {
  steps <- route$steps
  path <- route$name
  for (i in seq_along(steps$move)) {
    path <- extend_path(path, steps$move[[i]], steps$name[[i]], steps$position[[i]])
  }
  path
}

route_message <- function(route) {
  sprintf("%s`%s` %s", route$preface, route_path(route), route$problem)
}

# An empty `name` stands for a list of the package's own, such as a command and then its `...`.
name_element <- function(label, position) {
  if (is_label(label)) label else if (position > 1) sprintf("..%.0f", position - 1) else "value"
}

is_label <- function(label) !is.na(label) && nzchar(label)

extend_path <- function(path, move, label, position) {
  is_plain <- grepl("^[A-Za-z.][A-Za-z0-9._]*$", label, useBytes = TRUE)
  quoted <- if (is_plain) label else encodeString(label, quote = "\"")
  switch(move,
    element = if (is_label(label)) {
      paste0(path, "$", quoted)
    } else {
      sprintf("%s[[%.0f]]", path, position)
    },
    slot = paste0(path, "@", quoted),
    attribute = sprintf("attr(%s, %s)", path, encodeString(label, quote = "\"")),
    parent = sprintf("parent.env(%s)", path),
    caller = sprintf("<the caller that gave %s>", path),
    sprintf("%s(%s)", move, path)
  )
}
