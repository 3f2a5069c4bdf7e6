# bplapply() and bpiterate() for RmpippParam(). bpmapply() and bpvec() are built on the first.

# nolint start: object_name_linter. The arguments are BiocParallel's.
bioc_lapply <- function(X, FUN, ..., BPREDO = list(), BPPARAM = BiocParallel::bpparam(),
                        BPOPTIONS = BiocParallel::bpoptions()) {
  fun <- match.fun(FUN)
  if (cpp_launch_facts()$slave || length(X) == 0L) {
    serial <- serial_twin(BPPARAM, BPOPTIONS)
    return(BiocParallel::bplapply(X, fun, ..., BPREDO = BPREDO, BPPARAM = serial))
  }
  earlier <- BiocParallel::bpresult(BPREDO)
  redo <- attr(earlier, "REDOENV")
  settings <- bioc_settings(BPPARAM, BPOPTIONS, redo)
  if (length(earlier) > 0L) settings$only <- elements_to_redo(earlier, length(X))
  run <- map_run("bplapply", as_elements(X), list(fun, list(...)), settings)
  if (is.null(redo)) move_bioc_stream(BPPARAM, BPOPTIONS, length(X))

  result <- run$values
  undone <- which(run$ranks == 0L)
  result[undone] <- list(bioc_unevaluated)
  if (length(earlier) > 0L) result[-settings$only] <- earlier[-settings$only]
  result[run$failed] <- bioc_failures(run)
  names(result) <- names(X)
  if (length(run$failed) == 0L) {
    return(result)
  }
  # Other backends look for the results in a `reducer`.
  stop(bioc_error(result, result, seq_along(result), run, list(reducer = list(result = result))))
}

bioc_iterate <- function(ITER, FUN, ..., BPREDO = list(), BPPARAM = BiocParallel::bpparam(),
                         BPOPTIONS = BiocParallel::bpoptions()) {
  if (cpp_launch_facts()$slave) {
    serial <- serial_twin(BPPARAM, BPOPTIONS)
    return(BiocParallel::bpiterate(ITER, FUN, ..., BPREDO = BPREDO, BPPARAM = serial))
  }
  next_value <- if (is.function(ITER)) ITER else BiocParallel::bpiterateAlong(ITER)
  args <- list(...)
  is_own <- seq_along(args) %in% which(names(args) %in% c("REDUCE", "init", "reduce.in.order"))
  redo <- attr(BiocParallel::bpresult(BPREDO), "REDOENV")
  if (!is.null(redo) && is.null(redo$tally)) {
    abort("`BPREDO` is from another backend, and bpiterate() can only go on where it began.")
  }
  tally <- if (is.null(redo)) new_tally(args[is_own]) else list2env(redo$tally)
  settings <- bioc_settings(BPPARAM, BPOPTIONS, redo)
  # A checkpoint's runs of elements would not be those of the redo.
  if (!is.null(redo)) settings$folder <- NULL
  settings$combine <- function(...) add_to_tally(tally, ...)
  settings$feed <- function(run) bioc_feed(run, next_value, tally)
  run <- map_run("bpiterate", list(), list(match.fun(FUN), args[!is_own]), settings)
  if (is.null(redo)) move_bioc_stream(BPPARAM, BPOPTIONS, run$count())
  if (run$count() == 0L) warn("ITER() gave NULL at its first call, so there was nothing to do.")
  close_tally(tally, run)
}
# nolint end

elements_to_redo <- function(earlier, count) {
  if (length(earlier) != count) {
    abort(sprintf("`BPREDO` has %d elements, but `X` has %d.", length(earlier), count))
  }
  failed <- which(!BiocParallel::bpok(earlier))
  if (length(failed) == 0L) abort("`BPREDO` has no failed element, so there is nothing to redo.")
  unname(failed)
}

bioc_unevaluated <- structure(
  list(message = "not run, since another element has failed"),
  class = c("unevaluated_error", "bperror", "error", "condition")
)

# The failures of a run as BiocParallel has them.
bioc_failures <- function(run) {
  # This tells of deaths, so that no later call raises them again.
  if (is_stopping(run)) as_told(element_error(run))
  lapply(run$values[run$failed], function(failure) {
    error <- as_told(attr(failure, "condition"))
    if (!is.list(error)) error <- simpleError(conditionMessage(error))
    own <- setdiff(class(error), c("remote_error", "bperror", "error", "condition"))
    class(error) <- c("remote_error", "bperror", own, "error", "condition")
    structure(error, traceback = attr(failure, "traceback"))
  })
}

# What bptry() takes `result` from. `outcomes` are those of the elements `index`, and `for_redo` is
# what BPREDO needs besides the seed.
bioc_error <- function(result, outcomes, index, run, for_redo) {
  is_failure <- vapply(outcomes, inherits, NA, "remote_error")
  unrun <- sum(!BiocParallel::bpok(outcomes)) - sum(is_failure)
  for_redo$rng_seed <- as.integer(run$job$seed)
  attr(result, "REDOENV") <- list2env(for_redo, parent = emptyenv()) # nolint: object_name_linter.
  text <- join_lines("BiocParallel errors", c(
    sprintf("%s failed in %s().", number_list("Element", index[is_failure]), run$call),
    if (unrun > 0L) sprintf("%s did not run.", counted(unrun, "more element")),
    paste("The first error:", conditionMessage(outcomes[is_failure][[1L]]))
  ))
  structure(
    list(message = text),
    result = result, class = c("bplist_error", "bperror", "error", "condition")
  )
}

# What bpiterate() has so far. `total` is a list that is empty before the first result. Finished
# elements are `done`, and their values `kept` until they are reduced.
new_tally <- function(own) {
  if ("init" %in% names(own) && is.null(own$REDUCE)) abort("`init` needs `REDUCE`.")
  list2env(list(
    reduce = if (!is.null(own$REDUCE)) match.fun(own$REDUCE),
    is_strict = isTRUE(own$reduce.in.order), total = unname(own[names(own) == "init"]),
    done = logical(), is_reduced = logical(), kept = list()
  ))
}

add_to_tally <- function(tally, values, index, has_failed) {
  for (k in seq_along(index)) {
    i <- index[[k]]
    tally$is_blocked <- isTRUE(tally$is_blocked) || (has_failed[[k]] && tally$is_strict)
    if (has_failed[[k]] || isTRUE(tally$is_reduced[i])) next
    tally$done[[i]] <- TRUE
    if (is.null(tally$reduce) || tally$is_blocked) {
      tally$kept[i] <- values[k]
      next
    }
    value <- values[[k]]
    if (length(tally$total) > 0L) value <- forceAndCall(2L, tally$reduce, tally$total[[1L]], value)
    tally$total <- list(value)
    tally$is_reduced[[i]] <- TRUE
    if (i <= length(tally$kept)) tally$kept[i] <- list(NULL)
  }
}

# In a redo ITER starts from its beginning, and the elements that are done are read past.
bioc_feed <- function(run, next_value, tally) {
  done <- tally$done
  tally$is_blocked <- has_ended <- FALSE
  read <- function(count) {
    values <- list()
    while (!has_ended && length(values) < count) {
      value <- next_value()
      if (is.null(value)) has_ended <<- TRUE else values[[length(values) + 1L]] <- value
    }
    values
  }
  feed <- iterator_feed(run, read)
  function(most) {
    while (isTRUE(done[i <- run$count() + 1L]) && length(read(1L)) > 0L) {
      run$add(list(NULL))
      run$record(restored_rank, i, tally$kept[i], integer())
    }
    feed(if (i < length(done)) 1L else most)
  }
}

close_tally <- function(tally, run) {
  index <- seq_len(run$count())
  # A failure that stops the run leaves the results behind it unfolded.
  rest <- index[index > run$outlet$folded & !is.na(run$ranks[index]) & run$ranks[index] != 0L]
  add_to_tally(tally, run$values[rest], rest, rest %in% run$failed)
  result <- if (is.null(tally$reduce)) tally$kept[index] else c(tally$total, list(NULL))[[1L]]
  if (length(run$failed) == 0L) {
    return(result)
  }
  lacking <- setdiff(index, which(tally$done))
  errors <- stats::setNames(rep(list(bioc_unevaluated), length(lacking)), lacking)
  errors[match(run$failed, lacking)] <- bioc_failures(run)
  result <- structure(if (is.null(result)) list() else result, errors = errors)
  stop(bioc_error(result, errors, lacking, run, list(tally = as.list(tally))))
}
