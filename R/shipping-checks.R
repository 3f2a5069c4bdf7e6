# Complaints about what cannot work in another process. src/r/codec/inspection.cpp finds it, and
# gives the steps that lead there from the value called `name`.

refuse_connection <- function(name, steps, ...) {
  if (is_sent_through_shim()) {
    return()
  }
  path <- describe_path(name, steps)
  abort(
    sprintf("`%s` is a connection, which works only in the process that opened it.", path),
    "rmpipp_unshippable",
    "Send the file's name or its contents instead, and open it where it is needed.",
    path = path
  )
}

# R gives a closed connection's number to the next one, so the number alone does not tell.
is_closed_connection <- function(connection) {
  id <- attr(connection, "conn_id")
  current <- tryCatch(getConnection(connection), error = function(e) NULL)
  # What stdout() gives has no id, even when it is a sink.
  !is.null(id) && !identical(attr(current, "conn_id"), id)
}

warn_of_stray <- function(name, steps, is_connection, count) {
  path <- describe_path(name, steps)
  what <- if (is_connection) "a connection" else "an external pointer"
  warn(
    sprintf("`%s` is %s, which will not work in another process.", path, what),
    "rmpipp_stray_pointer",
    c(
      if (count > 1) sprintf("The same holds for %.0f more in this value.", count - 1),
      "If it is needed there, create it there, for instance with mpi.bcast.cmd()."
    ),
    path = path
  )
}

describe_path <- function(name, steps) {
  taken <- seq_along(steps$move)
  path <- name
  if (!nzchar(name)) {
    path <- name_element(c(steps$name, "")[[1L]], c(steps$position, 1)[[1L]])
    taken <- taken[-1L]
  }
  for (i in taken) path <- extend_path(path, steps$move[[i]], steps$name[[i]], steps$position[[i]])
  path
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
