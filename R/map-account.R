# What each element of the last map or loop has cost.

accounts <- new.env(parent = emptyenv())

# Only a few references are kept here, since every map pays for it.
close_account <- function(run, seed = NULL, has_succeeded = FALSE) {
  unfinished <- if (!has_succeeded) with_results(list(index = 0L), run)
  accounts$last <- list(
    call = run$call, seed = seed, count = run$count(), ranks = run$ranks, stints = run$stints,
    losses = run$losses, warned = run$warned, failed = run$failed,
    failures = run$values[run$failed], seconds = cpp_steady_seconds() - run$began,
    hosts = if (!is.null(run$comm) && cpp_comm_size(run$comm) > 0L) cpp_comm_hosts(run$comm),
    results = unfinished$results, finished = unfinished$finished,
    replays = if (!is.null(run$replay_of)) lapply(run$failed, run$replay_of)
  )
}

#' What each element of the last map took
#'
#' Gives the time, memory and fate of each element of the last [mpi_map()], [mpi_pmap()] or
#' `%dopar%` loop. Printing it shows the slowest and largest elements, and the memory and time to
#' ask a scheduler for.
#'
#' Elements that take under a millisecond share the figures of their neighbours. A peak is that of
#' the slave's whole R, with data that slaves share and with what earlier elements have left.
#'
#' @return `NULL` before the first map. Else a list of class `rmpipp_last_map`:
#'
#'   * `seed`: the map's `.seed`, also if it was drawn; `NULL` without streams.
#'   * `seconds`: how long it ran.
#'   * `elements`: a data frame with a row for each, in the table below.
#'   * `results` and `finished`: as in the error of [mpi_map()], if an error or an interrupt has
#'     ended the map. They are kept until the next map. Those of a map that succeeded are not.
#'
#'   | Column | Meaning |
#'   |---|---|
#'   | `index` | the element's number |
#'   | `rank` | the slave that ran it; `NA` if it is unfinished or came from a checkpoint |
#'   | `seconds`, `peak_rss` | its time, and the most bytes of memory that R had meanwhile |
#'   | `tries` | 1 for its end, and 1 for each time that it killed its slave or was stopped |
#'   | `warnings` | how many it gave |
#'   | `error` | its error's message, or `NA` |
#' @param x An `rmpipp_last_map`.
#' @param ... Not used.
#' @seealso `vignette("looking-in", package = "rmpipp")`
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' medians <- mpi_map(10^(4:6), function(n) median(runif(n)))
#' mpi_last_map()
#' mpi_last_map()$elements
#' mpi.close.Rslaves()
#' }
mpi_last_map <- function() {
  last <- accounts$last
  if (is.null(last)) {
    return(NULL)
  }
  parts <- list(seed = last$seed, seconds = last$seconds, elements = element_table(last))
  structure(
    c(parts, if (!is.null(last$results)) last[c("results", "finished")]),
    class = "rmpipp_last_map", what = last$call, hosts = last$hosts,
    restored = sum(last$ranks == restored_rank, na.rm = TRUE), master_rss = cpp_peak_memory()
  )
}

element_table <- function(last) {
  count <- last$count
  rank <- last$ranks[seq_len(count)]
  rank[rank %in% c(0L, restored_rank)] <- NA
  stints <- matrix(last$stints, nrow = 4L)
  timed <- sequence(stints[2L, ], stints[1L, ])
  by_element <- function(values) replace(rep(NA_real_, count), timed, rep(values, stints[2L, ]))
  losses <- last$losses[!startsWith(as.character(names(last$losses)), "blameless")]
  lost <- tabulate(rep(as.integer(sub(".* ", "", names(losses))), losses), count)
  data.frame(
    index = seq_len(count), rank = rank, seconds = by_element(stints[3L, ] / stints[2L, ]),
    peak_rss = by_element(stints[4L, ]), tries = lost + tabulate(timed, count),
    warnings = tabulate(last$warned, count),
    error = replace(
      rep(NA_character_, count), last$failed, vapply(last$failures, failure_message, "")
    )
  )
}

#' @rdname mpi_last_map
#' @export
print.rmpipp_last_map <- function(x, ...) {
  elements <- x$elements
  restored <- attr(x, "restored")
  failed <- sum(!is.na(elements$error))
  unfinished <- sum(is.na(elements$rank)) - restored
  counts <- c(
    failed = failed, unfinished = unfinished, `from the checkpoint` = restored,
    `with warnings` = sum(elements$warnings > 0L), `run again` = sum(elements$tries > 1L)
  )
  top <- function(title, values, format) {
    rows <- utils::head(order(-values, na.last = NA), 3L)
    texts <- sprintf("%d (%s)", rows, vapply(values[rows], format, ""))
    if (length(rows) > 0L) paste(title, toString(texts))
  }
  writeLines(c(
    sprintf(
      "%s of %s in %s%s", call_name(attr(x, "what")), counted(nrow(elements), "element"),
      format_duration(x$seconds), if (is.null(x$seed)) "" else sprintf(", with seed %d", x$seed)
    ),
    if (any(counts > 0L)) paste("  Elements:", toString(paste(counts, names(counts))[counts > 0L])),
    top("  Slowest: ", elements$seconds, format_duration),
    top("  Largest: ", elements$peak_rss, format_size),
    describe_needs(x)
  ))
  invisible(x)
}

# For all of the map on the same slaves, whose largest elements may meet on one host.
describe_needs <- function(x) {
  ran <- !is.na(x$elements$seconds)
  hosts <- attr(x, "hosts")
  if (!any(ran) || is.null(hosts)) {
    return(NULL)
  }
  slaves <- max(table(hosts[-1L]))
  peaks <- sort(x$elements$peak_rss, decreasing = TRUE)
  bytes <- sum(peaks[pmin(seq_len(slaves), length(peaks))], attr(x, "master_rss"))
  minutes <- ceiling(1.5 * x$seconds / mean(ran) / 60)
  sprintf(
    "  Ask for:  --mem=%.0fM --time=%s, with %s on a host (20%% and 50%% to spare)",
    100 * ceiling(1.2 * bytes / 2^20 / 100), clock_time(60 * minutes), counted(slaves, "slave")
  )
}
