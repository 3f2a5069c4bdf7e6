#' A profile: where each rank's time went
#'
#' [mpi_profile()] and [mpi_read_profile()] give an `rmpipp_profile`. `print()` names the straggler,
#' the imbalance, the costliest call site and the largest object shipped. `summary()` adds a table
#' of the ranks and one of the top call sites.
#'
#' The straggler is the slave, or the SPMD rank, that computed longest. The imbalance is how much
#' longer that was than the mean. `print()` also says if the master did most of the computing.
#'
#' @section Components:
#' Times are in seconds.
#'
#' * `ranks` is a data frame with a row for each rank: `rank`, `host`, `seconds` (elapsed),
#'   `mpi_seconds`, and the split of `seconds` into `computing`, `serializing`, `transferring`,
#'   `waiting` and `loading`. The middle three add up to `mpi_seconds`. Loading is the time in which
#'   a slave takes on the master's packages for a map, and computing all other time outside MPI.
#'   On one host a receiver copies large data by itself, and its sender waits meanwhile.
#' * `calls` has a row for each `rank`, `call` and `site` (file and line, or `NA`): `count`, `bytes`
#'   (the payload that the rank gave or got, counted once), `seconds` and its split, the `largest`
#'   payload that it sent, and that `object`'s name if it has one. A slave's replies, and its waits
#'   for the next command, are the call `(slave loop)`. The bytes of a nonblocking receive count for
#'   the call that posted it.
#' * `traffic` is a matrix of the bytes that the rank of each row sent to the rank of each column.
#'   It shows whom the data was for, not the route that MPI chose: in an allreduce, every rank
#'   sends its part to every other.
#' * `events` is the timeline: `rank`, `call`, `site`, `activity`, `start`, `seconds`, `waiting` and
#'   `bytes`. It leaves out polls, and serializing that took under 20 microseconds.
#' * `work` is the timeline of maps: `rank`, `activity` (`"elements"` or `"loading"`), the `first`
#'   element and their `count`, `start` and `seconds`. Elements under a millisecond share a row. It
#'   has up to 100,000 rows of elements for each process.
#' * `processes` has a row for each process, so more than one for a slave that was restarted:
#'   `rank`, `role`, `host`, `pid`, `start`, `seconds`, `finished`, `timeline_stopped` (when, or
#'   `NA`), and the `clock_offset` that was taken off its times to align them with rank 0's.
#'
#' @section Limits:
#' A process's timeline stops after 100,000 events, and `print()` says so; `ranks`, `calls` and
#' `traffic` stay exact. After 2,000 distinct R calls, new ones get no `site`. The PMPI library
#' cannot see inside a call: it counts sends and the start of nonblocking calls as transferring, and
#' all other calls as waiting, as it does a sleep between two polls. `traffic` leaves out what R
#' sends over an intercommunicator. Slaves with the same rank in two pools count as one rank.
#'
#' @param x,object An `rmpipp_profile`.
#' @param top A whole number: how many ranks and call sites the tables show at most.
#' @param ... Not used.
#' @return `print()` returns `x` invisibly. `summary()` returns a list with `straggler` (a rank, or
#'   `NA` if there is only one), `imbalance` (0.5 for 50% above the mean), `largest` (a row of
#'   `calls`, or none), and the data frames `ranks` and `sites`, the costliest site first.
#' @seealso [plot.rmpipp_profile()], [mpi_write_trace()]
#' @examples
#' profile <- mpi_read_profile(system.file("extdata", "profile-v1", package = "rmpipp"))
#' summary(profile)
#' profile$traffic
#' @name rmpipp_profile
NULL

# What src/r/profiler/hooks.cpp calls a slave's replies and its waits for a command.
slave_loop <- "(slave loop)"

#' @rdname rmpipp_profile
#' @export
print.rmpipp_profile <- function(x, ...) {
  writeLines(profile_findings(summary(x)))
  invisible(x)
}

#' @rdname rmpipp_profile
#' @export
summary.rmpipp_profile <- function(object, top = 8, ...) {
  processes <- object$processes
  workers <- object$ranks[!object$ranks$rank %in% processes$rank[processes$role == "master"], ]
  comparable <- nrow(workers) > 1L && any(workers$computing > 0)
  calls <- object$calls
  sites <- sum_rows(calls, c("call", "site"), c("count", "bytes", "seconds", "waiting"))
  sites <- sites[sites$call != slave_loop, ]
  structure(
    list(
      straggler = if (comparable) workers$rank[[which.max(workers$computing)]] else NA_integer_,
      imbalance = if (comparable) max(workers$computing) / mean(workers$computing) - 1 else 0,
      largest = calls[calls$largest > 0 & seq_len(nrow(calls)) == which.max(calls$largest), ],
      ranks = object$ranks,
      sites = sort_rows(
        sites[c("call", "site", "count", "bytes", "seconds", "waiting")], -sites$seconds
      ),
      processes = processes,
      slowest = slowest_element(object$work),
      top = check_whole(top, min = 1)
    ),
    class = "summary.rmpipp_profile"
  )
}

slowest_element <- function(work) {
  single <- work[work$count == 1, ]
  single[which.max(single$seconds), ]
}

#' @export
print.summary.rmpipp_profile <- function(x, ...) {
  writeLines(profile_findings(x))
  busiest <- utils::head(order(-x$ranks$computing), x$top)
  ranks <- x$ranks[sort(busiest), ]
  if (!any(x$ranks$loading > 0)) ranks$loading <- NULL
  print_profile_table("Seconds by rank", ranks, nrow(x$ranks), "computed most")
  sites <- utils::head(x$sites, x$top)
  sites$site[is.na(sites$site)] <- ""
  sites$count <- format(sites$count, scientific = FALSE, big.mark = ",")
  sites$bytes <- format_size(sites$bytes)
  print_profile_table("Call sites, summed over ranks", sites, nrow(x$sites), "cost most")
  invisible(x)
}

print_profile_table <- function(title, table, rows, choice) {
  if (rows == 0L) {
    return()
  }
  part <- if (nrow(table) < rows) sprintf(" (the %d of %d that %s)", nrow(table), rows, choice)
  cat("\n", title, part, ":\n", sep = "")
  times <- vapply(table, is.double, NA)
  table[times] <- lapply(table[times], sprintf, fmt = "%.3f")
  print(table, row.names = FALSE)
}

# A rank is pointed at only if it computed this much longer than the mean, and if that is this
# share of the elapsed time.
notable_imbalance <- 0.1
notable_delay <- 0.02
# In less time than this, a master may have done no more than look up lines for the profile.
notable_seconds <- 0.5

profile_findings <- function(summary) {
  processes <- summary$processes
  elapsed <- max(processes$start + processes$seconds)
  shares <- colSums(summary$ranks[c("computing", mpi_activities)])
  if (any(summary$ranks$loading > 0)) shares[["loading packages"]] <- sum(summary$ranks$loading)
  c(
    sprintf(
      "Profile of %s on %s, %s", counted(nrow(summary$ranks), "rank"),
      counted(length(unique(processes$host)), "host"), format_duration(elapsed)
    ),
    paste("  Time:     ", toString(paste(format_share(shares, sum(shares)), names(shares)))),
    describe_straggler(summary, elapsed),
    describe_busy_master(summary, elapsed),
    if (NROW(summary$slowest) > 0L) {
      slowest <- summary$slowest
      seconds <- format_duration(slowest$seconds)
      sprintf("  Slowest:   element %.0f on rank %d, %s", slowest$first, slowest$rank, seconds)
    },
    describe_costliest(summary$sites, sum(shares)),
    describe_largest(summary$largest),
    describe_gaps(processes)
  )
}

describe_straggler <- function(summary, elapsed) {
  if (is.na(summary$straggler)) {
    return(NULL)
  }
  rank <- summary$ranks[summary$ranks$rank == summary$straggler, ]
  mean <- rank$computing / (1 + summary$imbalance)
  imbalance <- format_share(summary$imbalance, 1)
  delay <- rank$computing - mean
  if (summary$imbalance < notable_imbalance || delay < notable_delay * elapsed) {
    return(sprintf(
      "  Straggler: none; the imbalance is %s, or %s", imbalance, format_duration(delay)
    ))
  }
  sprintf(
    "  Straggler: rank %d on %s computed for %s, the mean is %s: an imbalance of %s",
    rank$rank, rank$host, format_duration(rank$computing), format_duration(mean), imbalance
  )
}

describe_busy_master <- function(summary, elapsed) {
  ranks <- summary$ranks
  is_master <- ranks$rank %in% summary$processes$rank[summary$processes$role == "master"]
  master <- sum(ranks$computing[is_master])
  slave <- max(ranks$computing[!is_master])
  if (master > max(elapsed / 2, 2 * slave, notable_seconds)) {
    sprintf(
      "  Master:    computed for %s of the time, and no slave for more than %s",
      format_share(master, elapsed), format_share(slave, elapsed)
    )
  }
}

describe_costliest <- function(sites, seconds) {
  if (nrow(sites) == 0L) {
    return("  No MPI calls were made.")
  }
  site <- sites[1L, ]
  sprintf(
    "  Costliest: %s, %s in %s (%s of all time)", describe_site(site),
    format_duration(site$seconds), counted(site$count, "call"), format_share(site$seconds, seconds)
  )
}

describe_largest <- function(largest) {
  sprintf(
    "  Largest:   %s%s from rank %d, %s",
    ifelse(is.na(largest$object), "", sprintf("`%s`, ", largest$object)),
    format_size(largest$largest), largest$rank,
    ifelse(largest$call == slave_loop, "as a result", paste("by", describe_site(largest)))
  )
}

describe_site <- function(rows) {
  ifelse(is.na(rows$site), rows$call, paste(rows$call, "at", rows$site))
}

describe_gaps <- function(processes) {
  name_ranks <- function(chosen) number_list("rank", processes$rank[chosen])
  stopped <- !is.na(processes$timeline_stopped)
  c(
    if (any(stopped)) {
      sprintf(
        "  The timeline of %s stops at its limit of 100,000 events, after %s. Totals are exact.",
        name_ranks(stopped), format_duration(min(processes$timeline_stopped[stopped]))
      )
    },
    if (!all(processes$finished)) {
      sprintf(
        "  The record of %s has no end: killed, cut off or still running.",
        name_ranks(!processes$finished)
      )
    }
  )
}
