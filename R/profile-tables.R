# Joins the records of a job's processes into an rmpipp_profile.

new_profile <- function(records) {
  process <- stack_rows(lapply(records, `[[`, "process"))
  records <- records[order(process$rank, process$started)]
  processes <- process_table(records)
  records <- with_site_names(records)
  calls <- call_table(records)
  work <- work_table(records, processes$start)
  structure(
    list(
      ranks = rank_table(processes, calls, work),
      calls = calls,
      traffic = traffic_matrix(records, unique(processes$rank)),
      events = event_table(records, processes$start),
      processes = processes,
      work = work
    ),
    class = "rmpipp_profile"
  )
}

# Like rbind() of data frames with the same columns, which is slow for millions of rows.
stack_rows <- function(tables) {
  columns <- stats::setNames(nm = names(tables[[1L]]))
  list2DF(lapply(columns, function(name) unlist(lapply(tables, `[[`, name), use.names = FALSE)))
}

process_table <- function(records) {
  field <- function(kind, name) unlist(lapply(records, function(record) record[[kind]][[name]][1L]))
  offset <- clock_offsets(records)
  started <- field("process", "started")
  start <- (started - started[[1L]]) / 1e9 - offset
  rank <- as.integer(field("process", "rank"))
  role <- field("process", "role")
  data.frame(
    rank = rank,
    role = if (any(role == "slave")) ifelse(rank == 0L, "master", "slave") else role,
    host = field("process", "host"),
    pid = field("process", "pid"),
    start = start - min(start),
    seconds = field("end", "at") / 1e9,
    finished = field("end", "finished") == 1,
    timeline_stopped = field("stopped", "at") / 1e9 + start - min(start),
    clock_offset = offset
  )
}

with_site_names <- function(records) {
  sites <- unique(unlist(lapply(records, function(record) record$site$site)))
  names <- name_addresses(sites, recorded_at = records[[1L]]$process$started / 1e9)
  names[!nzchar(names)] <- NA_character_
  lapply(records, function(record) {
    record$site$site <- as.character(names[match(record$site$site, sites)])
    record
  })
}

# The lines of one kind, with the rank, the call and the site in place of the site's id.
named_lines <- function(record, kind) {
  lines <- record[[kind]][record[[kind]]$id %in% record$site$id, ]
  site <- match(lines$id, record$site$id)
  c(
    list(
      rank = rep(as.integer(record$process$rank), nrow(lines)),
      call = record$site$call[site], site = record$site$site[site]
    ),
    lines[-1L]
  )
}

# A row for each combination of `keys`, with the `sums` added up and the rest from its first row.
sum_rows <- function(table, keys, sums) {
  group <- do.call(paste, c(unname(table[keys]), sep = "\r"))
  summed <- table[!duplicated(group), ]
  summed[sums] <- lapply(table[sums], function(values) c(rowsum(values, group, reorder = FALSE)))
  summed
}

sort_rows <- function(table, ...) {
  table <- table[order(...), ]
  rownames(table) <- NULL
  table
}

mpi_activities <- c("serializing", "transferring", "waiting")

call_table <- function(records) {
  calls <- stack_rows(lapply(records, named_lines, "total"))
  calls[mpi_activities] <- lapply(calls[mpi_activities], `/`, 1e9)
  calls$seconds <- calls$serializing + calls$transferring + calls$waiting
  calls$object[calls$object %in% c("", shipped_job)] <- NA_character_
  sums <- c("count", "bytes", "seconds", mpi_activities)
  calls <- sum_rows(sort_rows(calls, -calls$largest), c("rank", "call", "site"), sums)
  sort_rows(calls[c("rank", "call", "site", sums, "largest", "object")], calls$rank, -calls$seconds)
}

rank_table <- function(processes, calls, work) {
  ranks <- sum_rows(processes[c("rank", "host", "seconds")], "rank", "seconds")
  by_rank <- function(values, rank = calls$rank) {
    unname(vapply(split(values, factor(rank, ranks$rank)), sum, 0))
  }
  ranks$mpi_seconds <- by_rank(calls$seconds)
  loads <- work[work$activity == "loading", ]
  loading <- by_rank(loads$seconds, loads$rank)
  # Threads that call MPI at the same time can add up to more than the elapsed time.
  ranks$computing <- pmax(ranks$seconds - ranks$mpi_seconds - loading, 0)
  ranks[mpi_activities] <- lapply(calls[mpi_activities], by_rank)
  ranks$loading <- loading
  sort_rows(ranks, ranks$rank)
}

traffic_matrix <- function(records, ranks) {
  traffic <- matrix(0, length(ranks), length(ranks), dimnames = list(from = ranks, to = ranks))
  for (record in records) {
    from <- match(record$process$rank, ranks)
    sent <- record$sent
    for (i in seq_len(nrow(sent))) {
      to <- which(ranks >= sent$first[[i]] & ranks < sent$first[[i]] + sent$ranks[[i]])
      if (sent$ranks[[i]] > 1) to <- to[to != from]
      traffic[from, to] <- traffic[from, to] + sent$bytes[[i]]
    }
  }
  traffic
}

event_table <- function(records, starts) {
  events <- stack_rows(Map(function(record, start) {
    events <- named_lines(record, "event")
    events$start <- start + events$start / 1e9
    events
  }, records, starts))
  events$activity <- c("communicating", "serializing")[1L + (events$serializing == 1)]
  events$seconds <- events$duration / 1e9
  events$waiting <- events$waited / 1e9
  columns <- c("rank", "call", "site", "activity", "start", "seconds", "waiting", "bytes")
  sort_rows(events[columns], events$rank, events$start)
}

work_table <- function(records, starts) {
  work <- stack_rows(Map(function(record, start) {
    lines <- record$work
    list(
      rank = rep(as.integer(record$process$rank), nrow(lines)),
      activity = c("elements", "loading")[1L + (lines$count == 0)],
      first = replace(lines$first, lines$count == 0, NA), count = lines$count,
      start = start + lines$start / 1e9, seconds = lines$duration / 1e9
    )
  }, records, starts))
  sort_rows(work, work$rank, work$start)
}

check_profile <- function(value, name = deparse(substitute(value))) {
  if (!inherits(value, "rmpipp_profile")) {
    refuse(name, "a profile from mpi_profile() or mpi_read_profile()", value)
  }
  value
}
