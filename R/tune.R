#' Time the allreduce algorithms
#'
#' Times [mpi.allreduce()] with each algorithm at each size, on scratch vectors of doubles. The
#' algorithms take turns, and each trial starts from a barrier. Use it to choose a value for
#' `options(rmpipp.allreduce = )`, or to see what `algorithm = "auto"` has to choose from. It
#' changes nothing: `"auto"` runs shorter trials of its own.
#'
#' Call it on the master, which brings in its slaves, or on every rank of an SPMD job.
#'
#' @param sizes Whole numbers: the lengths of the vectors to try.
#' @param trials Whole number of timed trials for each size and algorithm.
#' @param comm Whole number of the communicator. The default is 1 if that is in use, and else 0.
#' @param x A result of `mpi_tune()`.
#' @param ... For `plot()`, further arguments to [graphics::matplot()].
#' @return A data frame of class `rmpipp_tuning`, with a row for each `size`, `algorithm` and
#'   `rank`, and the median `seconds` of one call. `print()` shows each rank's quickest algorithm,
#'   and the overall winner: the one whose slowest rank is quickest. `plot()` draws the slowest
#'   rank's time against size. Both return `x` invisibly.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' times <- mpi_tune(sizes = c(1, 1e4), trials = 3)
#' times
#' plot(times)
#' mpi.close.Rslaves()
#' }
#' @export
mpi_tune <- function(sizes = 16^(0:5), trials = 7, comm = if (mpi.comm.size(1) > 0) 1 else 0) {
  if (!is.numeric(sizes) || length(sizes) == 0L) refuse("sizes", "some whole numbers", sizes)
  sizes <- sort(unique(vapply(sizes, check_whole, 0L, min = 1, name = "sizes")))
  plan <- list(sizes = sizes, trials = check_whole(trials, min = 1), comm = check_whole(comm))
  if (!cpp_comm_facts(comm)$pool) {
    return(time_algorithms(plan))
  }
  if (mpi.comm.rank(comm) != 0L) {
    abort("Call mpi_tune() on the master alone; it brings in the slaves by itself.")
  }
  pool_post(comm, seq_len(pool_size(comm)), "time_algorithms", plan, "mpi_tune")
  time_algorithms(plan)
}

# A collective, which gives every rank the times of all.
time_algorithms <- function(plan) {
  algorithms <- c(
    "native", "reduce_bcast", "recursive_doubling", "ring", "rabenseifner", "two_level"
  )
  own <- lapply(plan$sizes, function(size) {
    scratch <- rep(1, size)
    time_each <- function() vapply(algorithms, time_allreduce, 0, scratch, plan$comm)
    time_each()
    apply(replicate(plan$trials, time_each()), 1L, stats::median)
  })
  ranks <- mpi.comm.size(plan$comm)
  times <- expand.grid(
    algorithm = algorithms, size = plan$sizes, rank = seq_len(ranks) - 1L,
    KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE
  )
  times$seconds <- mpi.allgather(unlist(own), 2L, double(nrow(times)), plan$comm)
  structure(times[tuning_columns], class = c("rmpipp_tuning", "data.frame"))
}

tuning_columns <- c("size", "algorithm", "rank", "seconds")

time_allreduce <- function(algorithm, scratch, comm) {
  # One short call is below the resolution of the clock.
  calls <- if (length(scratch) <= 4096L) 10L else 1L
  mpi.barrier(comm)
  started <- unclass(Sys.time())
  for (i in seq_len(calls)) mpi.allreduce(scratch, 2L, "sum", comm, algorithm)
  (unclass(Sys.time()) - started) / calls
}

# A matrix of sizes by algorithms.
slowest_rank_times <- function(x) {
  tapply(x$seconds, list(x$size, factor(x$algorithm, unique(x$algorithm))), max)
}

#' @rdname mpi_tune
#' @export
print.rmpipp_tuning <- function(x, ...) {
  if (!all(tuning_columns %in% names(x)) || nrow(x) == 0L) {
    return(NextMethod())
  }
  cat("Quickest allreduce algorithms (overall: by the time on the slowest rank)\n")
  for (times in split(as.data.frame(x), x$size)) {
    overall <- slowest_rank_times(times)
    cat(sprintf(
      "\n%s: %s overall, %s microseconds\n", counted(times$size[[1L]], "double"),
      colnames(overall)[[which.min(overall)]],
      format(signif(min(overall) * 1e6, 3), big.mark = ",")
    ))
    ranked <- times[order(times$rank, times$seconds), ]
    quickest <- ranked[!duplicated(ranked$rank), ]
    ranks <- split(quickest$rank, factor(quickest$algorithm, unique(quickest$algorithm)))
    where <- vapply(ranks, number_list, "", noun = "rank")
    cat(sprintf("  %-20s on %s\n", names(ranks), where), sep = "")
  }
  invisible(x)
}

#' @rdname mpi_tune
#' @export
plot.rmpipp_tuning <- function(x, ...) {
  times <- slowest_rank_times(x)
  style <- list(
    type = "b", log = "xy", lty = 1, pch = seq_len(ncol(times)), xlab = "Doubles",
    col = unname(grDevices::palette.colors(8))[-5L][seq_len(ncol(times))],
    ylab = "Microseconds on the slowest rank", main = "Allreduce by algorithm"
  )
  style <- utils::modifyList(style, list(...))
  do.call(graphics::matplot, c(list(as.double(rownames(times)), times * 1e6), style))
  graphics::legend(
    "topleft", colnames(times),
    col = style$col, pch = style$pch, lty = style$lty, bty = "n"
  )
  invisible(x)
}
