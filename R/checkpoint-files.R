# The files of a checkpoint. vignette("long-jobs") has their format.

checkpoint_format <- "rmpipp checkpoint"
checkpoint_version <- 1L
record_kinds <- c(results = 1L, variables = 2L, names = 3L)

manifest_of <- function(folder) file.path(folder, "manifest.json")
draft_of <- function(folder) file.path(folder, "manifest.json.new")
journal_of <- function(folder) enc2native(file.path(folder, "journal"))

refuse_checkpoint <- function(folder, problem, details = NULL, ...) {
  abort(
    sprintf("The checkpoint %s %s", quoted(short_path(folder)), problem),
    "rmpipp_checkpoint_error", details,
    path = folder, ...
  )
}

warn_of_checkpoint <- function(folder, problem, details = NULL) {
  warn(
    sprintf("The checkpoint %s %s", quoted(short_path(folder)), problem),
    "rmpipp_checkpoint_warning", details,
    path = folder
  )
}

# NULL if the folder is missing or empty, or its job was killed as it began.
read_manifest <- function(folder) {
  elsewhere <- "Nothing was changed. Name a new or empty folder."
  if (file.exists(folder) && !dir.exists(folder)) {
    refuse_checkpoint(folder, "is a file, and not a folder.", elsewhere)
  }
  entries <- dir(folder, all.files = TRUE, no.. = TRUE)
  if (!"manifest.json" %in% entries) {
    own <- c("manifest.json.new", if (isTRUE(file.size(journal_of(folder)) == 0)) "journal")
    # Another job may have begun since the listing.
    if (all(entries %in% own) || file.exists(manifest_of(folder))) {
      return(NULL)
    }
    other <- quoted(setdiff(entries, own)[[1L]])
    refuse_checkpoint(folder, sprintf("is none: it has %s, and no manifest.", other), elsewhere)
  }
  manifest <- read_json_file(manifest_of(folder))
  is_ours <- has_format(manifest, checkpoint_format)
  if (is_ours && manifest$version > checkpoint_version) {
    refuse_checkpoint(
      folder, sprintf("has format %g, which is newer than this rmpipp's.", manifest$version),
      "Nothing was changed. Install a newer rmpipp, or name another folder."
    )
  }
  is_whole <- is_ours && has_fields(
    manifest,
    count = or_null(is_count), seed = or_null(is.integer), inputs = is.list, host = is_string,
    pid = is.integer
  )
  if (!is_whole) {
    refuse_checkpoint(folder, "has a manifest.json that is not rmpipp's, or is damaged.", elsewhere)
  }
  manifest
}

# Gives NULL or a problem, as in src/r/bindings/checkpoint.cpp.
write_manifest <- function(folder, fields) {
  manifest <- c(list(format = checkpoint_format, version = checkpoint_version), fields)
  text <- jsonlite::toJSON(manifest, auto_unbox = TRUE, pretty = TRUE, null = "null", digits = NA)
  cpp_replace_file(
    enc2native(manifest_of(folder)), enc2native(draft_of(folder)), paste0(text, "\n")
  )
}

# Records are a list of columns. These are in the order of their elements, and else of the file.
records_of_kind <- function(listing, kind) {
  records <- listing$records
  rows <- which(records$kind == record_kinds[[kind]])
  some_records(records, rows[order(records$first[rows], method = "radix")])
}

some_records <- function(records, rows) lapply(records, `[`, rows)

read_records <- function(folder, records) {
  cpp_read_records(journal_of(folder), records$offset, records$size)
}

elements_in <- function(records) sequence(records$count, records$first)

# The results in `bodies`, end to end.
join_results <- function(bodies) c(list(), unlist(bodies, recursive = FALSE, use.names = FALSE))

warn_of_damage <- function(folder, outcome) {
  warn_of_checkpoint(folder, "has a record that is cut off or damaged.", outcome)
}

#' Read the results in a checkpoint
#'
#' Reads what a map or a foreach loop has saved so far. It needs no MPI and no slaves, changes
#' nothing, and works while the job runs.
#'
#' @param path A string: the checkpoint's folder. With the option `rmpipp.checkpoint`, each map has
#'   one below that folder, from `map-0001` on.
#' @param index `NULL` for all elements, or whole numbers: the elements to read. No others are read
#'   into memory, except those that arrived in one batch with them.
#' @return A list of two. `results` is a list with the value of `FUN` for each of these elements, or
#'   `NULL` if it has none yet, and `finished` a logical vector that says which have one. For a loop
#'   that has not ended, they go as far as its last finished iteration.
#' @seealso [mpi_map()], and `vignette("long-jobs", package = "rmpipp")`.
#' @export
#' @examples
#' sample <- system.file("extdata", "checkpoint-v1", package = "rmpipp")
#' mpi_read_checkpoint(sample)$finished
#' mpi_read_checkpoint(sample, index = 2)$results
mpi_read_checkpoint <- function(path, index = NULL) {
  folder <- checkpoint_folder(check_string(path), "path")
  if (!is.null(index) && (!is.numeric(index) || anyNA(index) || any(index < 1 | index %% 1 != 0))) {
    refuse("index", "NULL or whole numbers from 1 upwards", index)
  }
  manifest <- manifest_to_read(folder)
  is_live <- cpp_is_being_written(journal_of(folder))
  wanted <- if (!is.null(index)) sort(as.integer(pmin(index, .Machine$integer.max)))
  listing <- cpp_list_records(journal_of(folder), wanted)
  records <- records_of_kind(listing, "results")
  stored <- elements_in(records)
  if (is.null(index)) index <- seq_len(c(manifest$count, max(0L, stored))[[1L]])
  if (any(index > manifest$count)) {
    abort(sprintf("`index` has %.0f, but the map has %d elements.", max(index), manifest$count))
  }
  place <- match(index, stored)
  if (anyNA(place) && (listing$is_damaged || (listing$is_cut_off && !is_live))) {
    warn_of_damage(folder, "Its elements count as unfinished.")
  }
  results <- join_results(read_records(folder, records))[place]
  labels <- read_records(folder, records_of_kind(listing, "names"))
  if (length(labels) > 0L) names(results) <- labels[[length(labels)]][index]
  list(results = results, finished = !is.na(place))
}

manifest_to_read <- function(folder) {
  maps <- dir(folder, "^map-[0-9]+$")
  if (length(maps) > 0L && !file.exists(manifest_of(folder))) {
    example <- quoted(file.path(short_path(folder), maps[[1L]]))
    refuse_checkpoint(
      folder, "has a folder for each map.", sprintf("Name one, such as %s.", example)
    )
  }
  manifest <- read_manifest(folder)
  if (is.null(manifest)) refuse_checkpoint(folder, "does not exist, or its map has not begun.")
  manifest
}

# A task or a handler may change the working directory.
checkpoint_folder <- function(path, name) {
  if (!nzchar(path)) refuse(name, "the path of a folder", path)
  sub("(.)/+$", "\\1", absolute_path(path))
}
