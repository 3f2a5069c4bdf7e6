# Reads a loop's iterator as the slaves need it. What a checkpoint has is read past.

# Gives a function of `most`, which reads on and gives the first and last number of up to so many
# iterations for the slaves, or NULL at the end. It adds their values to the run's elements.
iterator_feed <- function(run, next_values) {
  outlet <- run$outlet
  stored <- outlet$checkpoint$stored
  outlet$reached <- 0L
  if (!is.null(stored)) outlet$inputs <- character(length(stored$first))
  next_stored <- function() c(stored$first[outlet$reached + 1L], NA)[[1L]]
  function(most) {
    while (isTRUE(next_stored() == run$count() + 1L)) {
      row <- outlet$reached + 1L
      values <- next_values(stored$count[[row]])
      run$add(vector("list", length(values)))
      if (length(values) == 0L) break
      outlet$inputs[[row]] <- cpp_content_hash(values)
      outlet$reached <- row
    }
    values <- next_values(min(most, next_stored() - run$count() - 1L, na.rm = TRUE))
    run$add(values)
    if (length(values) > 0L) c(run$count() - length(values) + 1L, run$count())
  }
}

# The count of a run with a feed is known only at its end.
note_count <- function(run) {
  checkpoint <- run$outlet$checkpoint
  if (!is.null(run$feed) && isTRUE(checkpoint$is_open)) {
    write_manifest(checkpoint$folder, replace(checkpoint$fields, "count", run$count()))
  }
}
