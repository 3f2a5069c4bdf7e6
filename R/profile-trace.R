#' Write a profile's timeline for Perfetto
#'
#' Writes the timeline as Chrome trace JSON, which Perfetto and `chrome://tracing` open. Each rank
#' is a process, each MPI call a slice with its site, bytes and waiting time, and the gaps between
#' slices are computing. A map's elements and its loading of packages are slices too. Times are
#' aligned across hosts.
#'
#' @param profile An [rmpipp_profile].
#' @param path A string: the file to write. One that exists is replaced.
#' @return `path`, invisibly.
#' @examples
#' profile <- mpi_read_profile(system.file("extdata", "profile-v1", package = "rmpipp"))
#' path <- tempfile(fileext = ".json")
#' mpi_write_trace(profile, path)
#' unlink(path)
#' @export
mpi_write_trace <- function(profile, path) {
  check_profile(profile)
  connection <- open_trace(check_string(path))
  on.exit(close(connection))
  write <- function(...) writeLines(c(...), connection, sep = "", useBytes = TRUE)

  write('{"displayTimeUnit":"ms","traceEvents":[\n', json_rows(trace_names(profile$processes)))
  stops <- profile$processes[!is.na(profile$processes$timeline_stopped), ]
  if (nrow(stops) > 0L) write(",\n", json_rows(trace_stops(stops)))
  # A rank at a time, as the whole text can be more than one R string holds.
  for (events in split(profile$events, profile$events$rank)) {
    write(",\n", json_rows(trace_slices(events)))
  }
  if (NROW(profile$work) > 0L) {
    for (work in split(profile$work, profile$work$rank)) write(",\n", json_rows(trace_work(work)))
  }
  write("\n]}\n")
  invisible(path)
}

open_trace <- function(path) {
  fail <- function(cause) {
    abort(sprintf("The trace cannot be written to '%s'. Name a file in a writable folder.", path))
  }
  if (!nzchar(path)) fail()
  tryCatch(file(path, "wb", raw = TRUE), warning = fail, error = fail)
}

# The rows as JSON objects with commas between them.
json_rows <- function(table) {
  bytes <- charToRaw(enc2utf8(jsonlite::toJSON(table, digits = 3L)))
  rawToChar(bytes[-c(1L, length(bytes))])
}

trace_names <- function(processes) {
  ranks <- processes[!duplicated(processes$rank), ]
  role <- ifelse(ranks$role %in% c("master", "slave"), paste0(ranks$role, " "), "")
  names <- data.frame(name = "process_name", ph = "M", pid = ranks$rank, tid = ranks$rank)
  names$args <- data.frame(name = sprintf("rank %d (%son %s)", ranks$rank, role, ranks$host))
  names
}

trace_stops <- function(processes) {
  data.frame(
    name = "the timeline is full and stops here", ph = "i", s = "p",
    ts = processes$timeline_stopped * 1e6, pid = processes$rank, tid = processes$rank
  )
}

trace_slices <- function(events) {
  slices <- data.frame(
    name = ifelse(events$activity == "serializing", "serializing", events$call),
    cat = events$activity, ph = "X", ts = events$start * 1e6, dur = events$seconds * 1e6,
    pid = events$rank, tid = events$rank
  )
  slices$args <- data.frame(
    call = events$call, site = events$site, bytes = events$bytes, waiting_us = events$waiting * 1e6
  )
  slices
}

trace_work <- function(work) {
  name <- sprintf("elements %.0f-%.0f", work$first, work$first + work$count - 1)
  name[work$count == 1] <- sprintf("element %.0f", work$first[work$count == 1])
  name[work$count == 0] <- "loading packages"
  data.frame(
    name = name, cat = work$activity, ph = "X", ts = work$start * 1e6, dur = work$seconds * 1e6,
    pid = work$rank, tid = work$rank
  )
}
