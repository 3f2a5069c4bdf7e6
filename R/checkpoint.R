# The checkpoint of one map or loop: whether it fits the call, and adding to it.

# `maps` counts those that the option has given a folder, and `running` those that have not ended.
checkpoints <- list2env(list(maps = 0L, running = 0L))

# NULL for none. A map inside another's `.on_result` has no fixed place in the script's order.
choose_checkpoint <- function(path = NULL) {
  if (isFALSE(path)) {
    return(NULL)
  }
  if (!is.null(path)) {
    if (!is.character(path) || length(path) != 1L || is.na(path)) {
      refuse(".checkpoint", "NULL, FALSE or the path of a folder", path)
    }
    return(checkpoint_folder(path, ".checkpoint"))
  }
  parent <- option("checkpoint")
  if (is.null(parent) || checkpoints$running > 0L) {
    return(NULL)
  }
  checkpoints$maps <- checkpoints$maps + 1L
  file.path(checkpoint_folder(parent, "rmpipp.checkpoint"), sprintf("map-%04d", checkpoints$maps))
}

hash_bytes <- function(bytes) cli::hash_raw_md5(bytes)

# A hash table has no order of its own.
hashes_of_entries <- function(table) {
  entries <- hashtab_entries(table)
  hashes <- lapply(Map(list, entries[[1L]], entries[[2L]]), cpp_content_hash)
  sort(as.character(hashes), method = "radix")
}

# `about` is a list of the `inputs` by the names that messages give them, the `count` and `names` of
# the elements, the `seed`, and whether that `is_drawn`. Without `if_changed`, the call has no such
# argument. The checkpoint has the `seed` to use, and the records of results that are `stored`.
open_checkpoint <- function(checkpoint, about, mirror, if_changed = NULL) {
  folder <- checkpoint$folder
  read_manifest(folder)
  list2env(envir = checkpoint, list(
    mirror = mirror, seed = about$seed, variables = list(), reads_seen = 0L, is_open = FALSE,
    stored = list(first = integer(), count = integer(), offset = double(), size = double())
  ))
  inputs <- lapply(about$inputs, cpp_content_hash)
  if (!take_journal(checkpoint)) {
    return()
  }
  end <- 0
  if (!is.null(manifest <- read_manifest(folder))) {
    end <- take_over(checkpoint, manifest, inputs, about, if_changed)
  }
  checkpoint$fields <- list(
    count = about$count, seed = checkpoint$seed, inputs = inputs,
    host = this_host(), pid = Sys.getpid()
  )
  # In this order, a kill never leaves results under the manifest of other inputs.
  problem <- cpp_cut_journal(journal_of(folder), end)
  if (is.null(problem)) problem <- write_manifest(folder, checkpoint$fields)
  if (!is.null(problem)) {
    close_checkpoint(checkpoint)
    return(fail_to_begin(checkpoint, problem))
  }
  if (end == 0 || !identical(inputs, manifest$inputs)) {
    if (!is.null(about$names) || end > 0) append_record(checkpoint, "names", about$names)
  }
}

new_checkpoint <- function(folder) if (!is.null(folder)) list2env(list(folder = folder))

close_checkpoint <- function(checkpoint) {
  if (isTRUE(checkpoint$is_open)) {
    cpp_close_journal(journal_of(checkpoint$folder))
    checkpoint$is_open <- FALSE
  }
}

take_journal <- function(checkpoint) {
  folder <- checkpoint$folder
  problem <- cpp_open_journal(journal_of(folder))
  if (identical(problem$cause, "locked")) {
    owner <- read_manifest(folder)
    who <- if (!is.null(owner)) sprintf(" (pid %d on %s)", owner$pid, quoted(owner$host))
    refuse_checkpoint(
      folder, paste0("is in use by another job", who, "."),
      "Nothing was changed. Wait for that job or end it, or name another folder."
    )
  }
  if (!is.null(problem)) {
    fail_to_begin(checkpoint, problem)
    return(FALSE)
  }
  checkpoint$is_open <- TRUE
  if (!cpp_has_journal_lock(journal_of(folder))) {
    warn_of_checkpoint(folder, "cannot be locked on its file system.", "Run only one job on it.")
  }
  TRUE
}

fail_to_begin <- function(checkpoint, problem) {
  if (problem$cause != "full") {
    refuse_checkpoint(
      checkpoint$folder, sprintf("cannot be written: %s.", problem$problem),
      "Name a folder that this job may write to."
    )
  }
  checkpoint$problem <- problem$problem
  tell_of_write_problem(checkpoint)
}

# Gives how much of the journal stays.
take_over <- function(checkpoint, manifest, inputs, about, if_changed) {
  folder <- checkpoint$folder
  listing <- cpp_list_records(journal_of(folder), NULL)
  known <- do.call(c, read_records(folder, records_of_kind(listing, "variables")))
  known <- known[!duplicated(names(known), fromLast = TRUE)]
  current <- lapply(known, function(old) hash_variable(checkpoint$mirror, old$place, old$name))
  is_same <- as.logical(Map(identical, known, current))
  keeps_seed <- about$is_drawn && !is.null(manifest$seed)
  changed <- c(
    differing(inputs, manifest$inputs),
    if (!keeps_seed && !identical(about$seed, manifest$seed)) "the seed",
    sprintf("the variable `%s`", vapply(known[!is_same], `[[`, "", "name"))
  )
  stored <- records_of_kind(listing, "results")
  # Nothing is lost by starting afresh then, as after mending the error that ended the first try.
  if (length(changed) > 0L && (length(stored$first) == 0L || identical(if_changed, "restart"))) {
    return(0)
  }
  if (length(changed) > 0L && !identical(if_changed, "keep")) {
    refuse_changed(folder, changed, has_choice = !is.null(if_changed))
  }
  if (keeps_seed) checkpoint$seed <- manifest$seed
  checkpoint$variables <- current
  checkpoint$unsaved <- current[!is_same]
  checkpoint$stored <- some_records(stored, stored$first <= min(about$count, Inf))
  if (listing$is_cut_off || (listing$is_damaged && sum(stored$count) < min(about$count, Inf))) {
    warn_of_damage(folder, "Its elements run again.")
  }
  listing$end
}

refuse_changed <- function(folder, changed, has_choice) {
  labels <- ifelse(changed %in% c("X", "grid", "FUN", "..."), sprintf("`%s`", changed), changed)
  if (length(labels) > 8L) labels <- c(labels[1:8], sprintf("%d more", length(labels) - 8L))
  verb <- if (length(changed) > 1L) "have" else "has"
  choices <- c(
    "To use its results all the same, add `.if_changed = \"keep\"`.",
    "To drop them and begin again, add `.if_changed = \"restart\"`, or name another folder."
  )
  if (!has_choice) choices <- "Undo that to resume. To begin again, remove that folder."
  refuse_checkpoint(
    folder,
    sprintf("is from other inputs: %s %s changed.", toString(labels), verb),
    choices,
    changed = changed
  )
}

# One that is gone, or fails, has no hash.
hash_variable <- function(mirror, place, name) {
  value <- tryCatch(list(value_in(mirror, place, name)), error = function(error) NULL)
  list(place = place, name = name, hash = if (!is.null(value)) cpp_content_hash(value[[1L]]))
}

# Gives whether it has worked. The map goes on if not, and the disk may have room again later.
append_record <- function(checkpoint, kind, value, index = integer()) {
  problem <- suppressWarnings(classes = "rmpipp_stray_pointer", cpp_append_record(
    journal_of(checkpoint$folder), record_kinds[[kind]], value, c(index, 0L)[[1L]], length(index)
  ))
  if (!is.null(problem)) checkpoint$problem <- problem$problem
  is.null(problem)
}

# A result is saved only behind the hashes of all variables that may have gone into it.
save_variables <- function(checkpoint) {
  reads <- checkpoint$mirror$reads
  for (read in reads[seq_along(reads) > checkpoint$reads_seen]) {
    key <- paste(nchar(read[[1L]], "bytes"), read[[1L]], read[[2L]])
    if (!is.null(checkpoint$variables[[key]])) next
    checkpoint$variables[[key]] <- checkpoint$unsaved[[key]] <-
      hash_variable(checkpoint$mirror, read[[1L]], read[[2L]])
  }
  checkpoint$reads_seen <- length(reads)
  unsaved <- checkpoint$unsaved
  if (length(unsaved) > 0L && append_record(checkpoint, "variables", unsaved)) {
    checkpoint$unsaved <- NULL
  }
  length(checkpoint$unsaved) == 0L
}

# `index` is a run of elements. A loop does not know its `elements` beforehand, so each of its
# records has the hash of its own.
save_results <- function(checkpoint, index, values, failed, elements = NULL) {
  if (!checkpoint$is_open || !save_variables(checkpoint)) {
    return()
  }
  has_failed <- index %in% failed
  runs <- if (any(has_failed)) split(which(!has_failed), cumsum(has_failed)[!has_failed])
  for (run in if (is.null(runs)) list(seq_along(index)) else runs) {
    body <- values[run]
    if (!is.null(elements)) attr(body, "inputs") <- cpp_content_hash(elements[run])
    append_record(checkpoint, "results", body, index[run])
  }
}

# Apart from the writing, since a handler may end the map at a warning.
tell_of_write_problem <- function(checkpoint) {
  if (!is.null(checkpoint$problem) && is.null(checkpoint$has_told)) {
    checkpoint$has_told <- TRUE
    warn_of_checkpoint(
      checkpoint$folder, sprintf("cannot be written: %s.", checkpoint$problem),
      "The map goes on, and what it could not save would run again after a resume."
    )
  }
}

# The runs of elements up to `count` that `stored` does not have, as the columns of a matrix.
missing_ranges <- function(stored, count) {
  first <- c(1, cummax(stored$first + stored$count))
  last <- c(stored$first - 1, count)
  rbind(first, last)[, first <= last, drop = FALSE]
}

# Without streams of their own, the elements that are left would draw what the stored ones drew,
# if the script has seeded its slaves.
leave_random_streams <- function(comms, call) {
  for (comm in intersect(comms, open_pool_comms())) {
    pool_post(comm, seq_len(pool_size(comm)), "leave_random_stream", NULL, call)
  }
}

leave_random_stream <- function(nothing) {
  kinds <- RNGkind()
  seed_from_system()
  seed <- sample.int(.Machine$integer.max, 1L)
  suppressWarnings(set.seed(seed, kinds[[1L]], kinds[[2L]], kinds[[3L]]))
}
