# Counts, shares, times and sizes as messages and summaries show them.

counted <- function(count, noun) {
  paste0(format(count, scientific = FALSE, big.mark = ","), " ", noun, if (count != 1) "s")
}

format_share <- function(part, whole) sprintf("%.0f%%", 100 * part / max(whole, 1e-9))

format_duration <- function(seconds) {
  if (seconds >= 1) {
    sprintf(if (seconds >= 100) "%.0f s" else "%.3g s", seconds)
  } else {
    sprintf("%.3g ms", seconds * 1000)
  }
}

format_size <- function(bytes) {
  power <- findInterval(bytes, 999.5 * 1000^(0:3))
  sprintf("%.3g %s", bytes / 1000^power, c("B", "kB", "MB", "GB", "TB")[power + 1L])
}
