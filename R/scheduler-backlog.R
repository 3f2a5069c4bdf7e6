# Keeps the results that a map only passes on within `rmpipp.buffer` bytes: once for those that wait
# for an earlier one, and once more for those on their way.

# `set()` says how many bytes the results `index` take together, and `total()` what all take.
new_backlog <- function() {
  sizes <- double()
  total <- 0
  list(
    set = function(index, bytes) {
      each <- ceiling(bytes / length(index))
      total <<- total + each * length(index) - sum(sizes[index], na.rm = TRUE)
      sizes[index] <<- each
    },
    total = function() total
  )
}

# Books the `values` that came in a reply of `bytes`, and gives how many such a batch may have.
weigh_batch <- function(run, index, values, bytes) {
  outlet <- run$outlet
  if (is.null(outlet$fold) && is.null(outlet$on_result)) {
    return(Inf)
  }
  # Small objects take more room than they did on their way, and object.size() skips environments.
  bytes <- max(bytes, utils::object.size(values))
  if (outlet$in_order) outlet$backlog$set(index, bytes)
  outlet$budget / run$slaves / max(bytes / length(index), outlet$replacement_bytes)
}

# What waits is what `on_result` gave, of any size. Until that is known, batches stay single.
weigh_replacements <- function(outlet, index, results, replacements) {
  outlet$replacement_bytes <- 0
  if (!identical(results, replacements)) {
    bytes <- as.double(utils::object.size(replacements))
    outlet$backlog$set(index, bytes)
    outlet$replacement_bytes <- bytes / length(index)
  }
}

# While the results behind a slow element fill their budget, no more are begun.
is_held_back <- function(run) {
  outlet <- run$outlet
  if (is.null(outlet) || outlet$backlog$total() <= outlet$budget) {
    return(FALSE)
  }
  roster <- run$roster
  (outlet$folded + 1L) %in% unlist(roster$batches[!is.na(roster$commands)])
}
