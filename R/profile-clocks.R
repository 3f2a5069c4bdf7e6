# How far the clock of each record's host is ahead of the first record's, in seconds.
#
# Every meeting (see src/profile/record.h) bounds that from both sides. Clocks that fit the
# bounds as they are stay as they are, since a time server does better than a few messages can.
clock_offsets <- function(records) {
  hosts <- vapply(records, function(record) record$process$host, "")
  reference <- records[[1L]]
  bounds <- lapply(records, function(record) {
    theirs <- reference$meeting[match(record$meeting$key, reference$meeting$key), ]
    lead <- record$process$started - reference$process$started
    stats::na.omit(data.frame(
      low = lead + record$meeting$before - theirs$after,
      high = lead + record$meeting$after - theirs$before,
      exits = lead + record$meeting$after - theirs$after
    ))
  })
  by_host <- vapply(split(bounds, hosts), function(each) best_offset(do.call(rbind, each)), 0)
  ifelse(hosts == hosts[[1L]], 0, unname(by_host)[match(hosts, names(by_host))] / 1e9)
}

best_offset <- function(bounds) {
  low <- max(bounds$low, -Inf)
  high <- min(bounds$high, Inf)
  if (low <= 0 && high >= 0) {
    return(0)
  }
  # Ranks leave a collective at nearly the same moment.
  min(max(stats::median(bounds$exits), low), high)
}
