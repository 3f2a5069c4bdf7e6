# Info objects by number, each a named character vector.
infos <- new.env(parent = emptyenv())

#' Info objects
#'
#' An info object holds settings for [mpi.comm.spawn()], as strings under keys.
#'
#' @param info Whole number from 0: the object's number.
#' @param key String of 1 to 35 bytes, which is Open MPI's limit.
#' @param value String of 1 to 255 bytes, which is Open MPI's limit. For a longer list of hosts,
#'   give the key `hostfile` the path of a file.
#' @param valuelen Whole number: at most this many characters are given. All, if it is missing.
#' @return `mpi.info.get()` gives the value, or `NULL` if `key` is not set. The others give `1L`.
#' @examples
#' mpi.info.create(0)
#' mpi.info.set(0, "host", "localhost")
#' mpi.info.get(0, "host", 20)
#' mpi.info.free(0)
#' @export
mpi.info.create <- function(info = 0) {
  infos[[info_key(info)]] <- character()
  1L
}

#' @rdname mpi.info.create
#' @export
mpi.info.set <- function(info = 0, key, value) {
  settings <- info_settings(info)
  settings[[check_info_text(key, 35L)]] <- check_info_text(value, 255L)
  infos[[info_key(info)]] <- settings
  1L
}

#' @rdname mpi.info.create
#' @export
mpi.info.get <- function(info = 0, key, valuelen) {
  value <- unname(info_settings(info)[check_info_text(key, 35L)])
  if (!missing(valuelen)) value <- substr(value, 1L, check_whole(valuelen))
  if (!is.na(value)) value
}

#' @rdname mpi.info.create
#' @export
mpi.info.free <- function(info = 0) {
  info_settings(info)
  rm(list = info_key(info), envir = infos)
  1L
}

info_key <- function(info) as.character(check_whole(info))

info_settings <- function(info) {
  settings <- infos[[info_key(info)]]
  if (is.null(settings)) {
    abort(sprintf("There is no info object %1$d. Make it with mpi.info.create(%1$d).", info))
  }
  settings
}

check_info_text <- function(text, limit, name = deparse(substitute(text))) {
  if (!nchar(check_string(text, name), "bytes") %in% seq_len(limit)) {
    refuse(name, sprintf("a string of 1 to %d bytes", limit), text)
  }
  text
}
