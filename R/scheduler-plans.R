# Plans say which elements a slave gets next. Each is a list of
#   has_more(rank)              whether any slave has elements to take; `rank` is the next to ask
#   take(rank)                  the numbers of the next elements, or none
#   give_back(index, rank)      elements that were taken but not done
#   observe(rank, count, work, trip, most)  `count` elements took `work` seconds, or `trip` with
#                               travel, and the master has room for `most` such results at a time
#   budget(rank, count)         seconds after which the rest of a batch comes back, even while
#                               its slave is in the middle of an element

# Where travel is slow, a batch may take `work_per_travel` times as long as its travel. But it stays
# within `longest_batch` seconds, since a death loses it and progress shows only at its end.
work_per_travel <- 50
longest_batch <- 0.25

# Batches are runs of consecutive elements. Each slave's first is one element, and they then grow
# until one takes long enough to hide the cost of sending it.
#
# `ranges` has the first and last of each run of elements to do, as columns. After those,
# `feed(most)` gives the next such run, or NULL.
balanced_plan <- function(count, slaves, ranges = rbind(1, count), feed = NULL) {
  # The master serves every slave once in this time, so it must grow with their number.
  target <- max(0.02, 0.001 * slaves)
  # A stack of ranges, each with the number of elements that have been taken from it. The earliest
  # is on top, since the results of later ones may have to wait for it.
  as_range <- function(ends) c(first = ends[[1L]], last = ends[[2L]], taken = Inf)
  pending <- lapply(rev(seq_len(ncol(ranges))), function(k) as_range(ranges[, k]))
  top <- length(pending)
  left <- sum(ranges[2L, ] - ranges[1L, ] + 1)
  sizes <- rep(1, slaves)
  paces <- double(slaves)
  smallest <- 1
  latency <- Inf

  has_more <- function(rank = 1L) {
    if (left == 0L && !is.null(feed)) {
      ends <- feed(sizes[[rank]])
      if (is.null(ends)) feed <<- NULL else pending[[top <<- 1L]] <<- as_range(ends)
      if (!is.null(ends)) left <<- diff(ends) + 1
    }
    left > 0L
  }
  take <- function(rank) {
    if (left == 0L) {
      return(NULL)
    }
    range <- pending[[top]]
    share <- if (is.null(feed)) max(ceiling(left / slaves), smallest) else Inf
    # Slow elements tend to be neighbours, so what has come back goes out singly at first.
    cautious <- max(1, floor(range[["taken"]] / 2))
    rest <- range[["last"]] - range[["first"]] + 1
    size <- min(sizes[[rank]], share, cautious, rest)
    if (size < rest) pending[[top]] <<- range + c(size, 0, size) else top <<- top - 1L
    left <<- left - size
    range[["first"]]:(range[["first"]] + size - 1)
  }
  give_back <- function(index, rank) {
    at <- top <<- top + 1L
    while (at > 1L && pending[[at - 1L]][["first"]] < index[[1L]]) {
      pending[[at]] <<- pending[[at - 1L]]
      at <- at - 1L
    }
    pending[[at]] <<- c(first = index[[1L]], last = index[[length(index)]], taken = 0)
    left <<- left + length(index)
    sizes[[rank]] <<- smallest <<- 1
  }
  observe <- function(rank, count, work, trip, most = Inf) {
    # Moving large elements counts as work. The delay that every batch has does not.
    latency <<- min(latency, trip - work)
    fitting <- target / max(trip - latency, 1e-9)
    travel <- max(trip - work, 1e-9)
    hiding <- min(min(work_per_travel * travel, longest_batch) / max(work, 1e-9), target / travel)
    wanted <- floor(count * max(fitting, hiding))
    sizes[[rank]] <<- max(1, min(wanted, floor(most), max(16 * count, sizes[[rank]])))
    paces[[rank]] <<- work / count
    # The last elements are shared out evenly, unless that would take longer than they do.
    smallest <<- min(count, floor(count * latency / max(work, 1e-9)))
  }
  list(
    has_more = has_more, take = take, give_back = give_back, observe = observe,
    budget = function(rank, count) 2 * max(target, min(count * paces[[rank]], longest_batch))
  )
}

# Whole `batches`, in order, each to the next free slave.
queued_plan <- function(batches) {
  pending <- rev(batches[lengths(batches) > 0L])
  left <- length(pending)
  take <- function(rank) {
    if (left > 0L) {
      left <<- left - 1L
      pending[[left + 1L]]
    }
  }
  give_back <- function(index, rank) {
    left <<- left + 1L
    pending[[left]] <<- index
  }
  fixed_plan(function(rank) left > 0L, take, give_back)
}

# Slave i does `batches[[i]]`, and nothing else.
assigned_plan <- function(batches, slaves) {
  length(batches) <- slaves
  left <- sum(lengths(batches))
  take <- function(rank) {
    index <- batches[[rank]]
    batches[rank] <<- list(NULL)
    left <<- left - length(index)
    index
  }
  give_back <- function(index, rank) {
    batches[[rank]] <<- index
    left <<- left + length(index)
  }
  fixed_plan(function(rank) left > 0L, take, give_back)
}

fixed_plan <- function(has_more, take, give_back) {
  list(
    has_more = has_more, take = take, give_back = give_back, observe = function(...) NULL,
    budget = function(...) Inf
  )
}

# Repeats the assignment of `batches` (by default, of single elements) that `record` holds.
replayed_plan <- function(record, count, slaves, name, batches = NULL) {
  if (!is.numeric(record) || length(record) != count || !all(record %in% seq_len(slaves))) {
    abort(
      sprintf("`%s` must give a slave from 1 to %d for each of the %d jobs.", name, slaves, count),
      details = "Pass the record of a call with the same input, `job.num` and number of slaves."
    )
  }
  order <- attr(record, "order", exact = TRUE)
  if (is.null(order)) order <- seq_len(count)
  if (!is.numeric(order) || !identical(sort(as.integer(order)), seq_len(count))) {
    abort(sprintf("The \"order\" attribute of `%s` must name each job once.", name))
  }
  shares <- unname(split(as.integer(order), factor(record[order], seq_len(slaves))))
  if (!is.null(batches)) shares <- lapply(shares, function(jobs) unlist(batches[jobs]))
  assigned_plan(shares, slaves)
}

# The slave that did each element. Work that was handed back can make a slave go out of order,
# which changes who gets which random numbers, so the order is then part of the record.
assignment_record <- function(run) {
  by_slave <- run$order[order(run$ranks[run$order], method = "radix")]
  in_order <- identical(by_slave, order(run$ranks, method = "radix"))
  if (in_order) run$ranks else structure(run$ranks, order = run$order)
}
