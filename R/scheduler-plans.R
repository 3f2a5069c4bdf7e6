# Plans say which elements a slave gets next. Each is a list of
#   take(rank)                  the numbers of the next elements, or none
#   give_back(index, rank)      elements that were taken but not done
#   observe(rank, count, work, trip)  `count` elements took `work` seconds, or `trip` with travel
#   budget                      seconds after which a slave returns the rest of a batch

# Batches are runs of consecutive elements. Each slave's first is one element, and they then grow
# until one takes long enough to hide the cost of sending it.
balanced_plan <- function(count, slaves) {
  # The master serves every slave once in this time, so it must grow with their number.
  target <- max(0.02, 0.001 * slaves)
  pending <- if (count > 0L) list(c(1L, count)) else list()
  left <- count
  sizes <- rep(1, slaves)
  smallest <- 1
  latency <- Inf

  take <- function(rank) {
    if (left == 0L) {
      return(NULL)
    }
    last <- length(pending)
    range <- pending[[last]]
    share <- max(ceiling(left / slaves), smallest)
    size <- as.integer(min(sizes[[rank]], share, range[[2L]] - range[[1L]] + 1))
    end <- range[[1L]] + (size - 1L)
    pending[[last]] <<- if (end < range[[2L]]) c(end + 1L, range[[2L]])
    left <<- left - size
    range[[1L]]:end
  }
  give_back <- function(index, rank) {
    pending[[length(pending) + 1L]] <<- index[c(1L, length(index))]
    left <<- left + length(index)
    sizes[[rank]] <<- smallest <<- 1
  }
  observe <- function(rank, count, work, trip) {
    # Moving large elements counts as work. The delay that every batch has does not.
    latency <<- min(latency, trip - work)
    fitting <- floor(count * target / max(trip - latency, 1e-9))
    sizes[[rank]] <<- max(1, min(fitting, 16 * count))
    # The last elements are shared out evenly, unless that would take longer than they do.
    smallest <<- min(count, floor(count * latency / max(work, 1e-9)))
  }
  list(take = take, give_back = give_back, observe = observe, budget = 2 * target)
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
  list(take = take, give_back = give_back, observe = function(...) NULL, budget = Inf)
}

# Slave i does `batches[[i]]`, and nothing else.
assigned_plan <- function(batches, slaves) {
  length(batches) <- slaves
  take <- function(rank) {
    index <- batches[[rank]]
    batches[rank] <<- list(NULL)
    index
  }
  give_back <- function(index, rank) batches[[rank]] <<- index
  list(take = take, give_back = give_back, observe = function(...) NULL, budget = Inf)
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
