# What becomes of a map's results on the master: they are saved, come back from a checkpoint, and
# are handed to the user's functions as they arrive.

# So many bytes of a checkpoint are read at a time, unless all results are to be kept anyway.
most_restored_bytes <- 2^25

# `on_result(value, index)` gives what takes a result's place. `fold(values, index, has_failed)`
# takes results, which the run then drops: `in_order`, or as they come. The first `reached` of the
# checkpoint's records can be restored, and `inputs` has the hash that each must have, if any.
# `backlog`, `budget` and `replacement_bytes` are for scheduler-backlog.R.
new_outlet <- function(checkpoint = NULL, on_result = NULL, fold = NULL, in_order = TRUE) {
  list2env(list(
    checkpoint = checkpoint, on_result = on_result, fold = fold,
    in_order = in_order && !is.null(fold), reached = length(checkpoint$stored$first), inputs = NULL,
    restored = 0L, restored_elements = 0L, seen = 0L, folded = 0L, backlog = new_backlog(),
    budget = option("buffer"),
    replacement_bytes = if (is.null(on_result) || is.null(fold)) 0 else Inf
  ))
}

restored_rank <- -1L

is_finished <- function(run, index) index <= length(run$ranks) && isTRUE(run$ranks[[index]] != 0L)

pass_on <- function(run) {
  outlet <- run$outlet
  tell_of_write_problem(outlet$checkpoint)
  repeat {
    if (outlet$seen < run$finished) take_arrivals(run, outlet)
    if (outlet$in_order) fold_next(run, outlet)
    if (!restore_next(run, outlet)) break
  }
}

take_arrivals <- function(run, outlet) {
  index <- run$order[(outlet$seen + 1L):run$finished]
  if (!is.null(outlet$on_result)) {
    has_failed <- index %in% run$failed
    before <- if (outlet$in_order) run$values[index]
    for (k in seq_along(index)) {
      i <- index[[k]]
      if (!has_failed[[k]]) run$put(i, list(forceAndCall(2L, outlet$on_result, run$values[[i]], i)))
      outlet$seen <- outlet$seen + 1L
    }
    if (outlet$in_order && !all(has_failed)) {
      weigh_replacements(outlet, index, before, run$values[index])
    }
  }
  outlet$seen <- run$finished
  if (!outlet$in_order && !is.null(outlet$fold)) fold_in(run, outlet, index)
}

fold_next <- function(run, outlet) {
  last <- outlet$folded
  end <- if (is_stopping(run)) min(run$failed) - 1L else Inf
  while (last < end && is_finished(run, last + 1L)) last <- last + 1L
  if (last > outlet$folded) {
    index <- (outlet$folded + 1L):last
    outlet$backlog$set(index, 0)
    outlet$folded <- last
    fold_in(run, outlet, index)
  }
}

# Failures stay, to be told of at the end.
fold_in <- function(run, outlet, index) {
  values <- run$values[index]
  has_failed <- index %in% run$failed
  run$put(index[!has_failed], list(NULL))
  outlet$fold(values, index, has_failed)
}

# Gives whether there was anything to restore.
restore_next <- function(run, outlet) {
  rows <- if (outlet$restored < outlet$reached) rows_to_restore(outlet)
  if (length(rows) == 0L) {
    return(FALSE)
  }
  folder <- outlet$checkpoint$folder
  records <- some_records(outlet$checkpoint$stored, rows)
  bodies <- read_records(folder, records)
  is_loop <- !is.null(outlet$inputs)
  if (is_loop && !identical(outlet$inputs[rows], vapply(bodies, attr, "", "inputs"))) {
    refuse_changed(folder, "the loop's values", has_choice = FALSE)
  }
  index <- elements_in(records)
  # `X` may have become shorter.
  fits <- index <= run$count()
  run$record(restored_rank, index[fits], join_results(bodies)[fits], integer())
  outlet$restored <- outlet$restored + length(rows)
  outlet$restored_elements <- outlet$restored_elements + length(index)
  TRUE
}

rows_to_restore <- function(outlet) {
  stored <- outlet$checkpoint$stored
  first <- outlet$restored + 1L
  if (is.null(outlet$on_result) && is.null(outlet$fold)) {
    return(first:outlet$reached)
  }
  if (outlet$in_order && stored$first[[first]] > outlet$folded + 1L) {
    return(NULL)
  }
  rows <- first:min(outlet$reached, first + 999L)
  fits <- cumsum(stored$size[rows]) <= most_restored_bytes
  before <- cumsum(c(0L, stored$count[rows]))[seq_along(rows)]
  follows <- stored$first[rows] == stored$first[[first]] + before
  rows[seq_len(max(1L, sum(fits & follows)))]
}

# With those that still lie in the checkpoint.
count_finished <- function(run) {
  outlet <- run$outlet
  if (is.null(outlet$checkpoint)) {
    return(run$finished)
  }
  if (is.null(outlet$stored_elements)) outlet$stored_elements <- sum(outlet$checkpoint$stored$count)
  unrestored <- outlet$stored_elements - outlet$restored_elements
  min(run$finished + unrestored, if (is.null(run$feed)) run$count())
}

# Gives `results` and `finished` to a condition that ends a map.
with_results <- function(error, run) {
  outlet <- run$outlet
  unseen <- if (!is.null(outlet$on_result)) {
    run$order[seq_len(run$finished - outlet$seen) + outlet$seen]
  }
  lacking <- c(run$failed, unseen)
  results <- run$values
  results[lacking] <- list(NULL)
  error$results <- results
  error$finished <- replace(run$ranks != 0L & !is.na(run$ranks), lacking, FALSE)
  if (is.null(error$index)) {
    # What the slaves at fault are on, or else were last given.
    index <- error$status$element[error$status$rank %in% error$ranks]
    if (all(is.na(index))) index <- unlist(run$roster$batches[error$ranks])
    error$index <- sort(as.integer(index))
  }
  error
}
