# Host files, as people write them.

max_hostfile_bytes <- 4 * 2^20
max_host_slots <- 1e6

# A data frame with one row a host, in order of first mention: `host`, `slots` and `max_slots`. The
# counts are NA where the file leaves them to the launcher.
read_hostfile <- function(path) {
  text <- host_lines(hostfile_bytes(path))
  numbers <- which(nzchar(text))
  if (length(numbers) == 0L) {
    abort(sprintf("The host file %s names no host.", quoted(path)), "rmpipp_bad_hostfile")
  }
  entries <- parse_host_lines(text[numbers])
  if (!all(is.na(entries$problem))) {
    first <- which(!is.na(entries$problem))[[1L]]
    refuse_host_line(path, numbers[[first]], text[numbers][[first]], entries$problem[[first]])
  }
  merge_hosts(entries)
}

hostfile_bytes <- function(path) {
  if (!file.exists(path) || dir.exists(path) || file.access(path, 4L) != 0L) {
    abort(sprintf("There is no readable host file %s.", quoted(path)), "rmpipp_bad_hostfile")
  }
  # raw = TRUE reads pipes too, and the absolute path is never taken for a URL or "stdin".
  connection <- file(absolute_path(path), "rb", raw = TRUE)
  on.exit(close(connection))
  bytes <- readBin(connection, "raw", max_hostfile_bytes + 1)
  problem <- if (length(bytes) > max_hostfile_bytes) {
    "is larger than 4 MiB"
  } else if (any(bytes == 0L)) {
    "is not plain text. If it is UTF-16, save it as UTF-8"
  }
  if (!is.null(problem)) {
    abort(sprintf("The host file %s %s.", quoted(path), problem), "rmpipp_bad_hostfile")
  }
  bytes
}

# Each line, without its comment and with single blanks between its words.
host_lines <- function(bytes) {
  # Byte order marks and no-break spaces are blanks. Other bytes beyond ASCII can be in comments.
  text <- gsub("\\xef\\xbb\\xbf|\\xc2?\\xa0", " ", rawToChar(bytes), perl = TRUE, useBytes = TRUE)
  text <- gsub("\r\n?", "\n", iconv(text, "latin1", "ASCII", sub = "?"), perl = TRUE)
  lines <- strsplit(text, "\n", fixed = TRUE)[[1L]]
  trimws(gsub("[[:space:]]+", " ", sub("#.*", "", lines)))
}

parse_host_lines <- function(text) {
  text <- gsub(" ?([=:]) ?", "\\1", text)
  host <- sub("[ :].*", "", text)
  settings <- paste0(sub("^:", " slots=", substring(text, nchar(host) + 1L)), " ")
  counts <- list()
  spellings <- c(slots = "slots|cpu|count", max_slots = "max[-_]slots")
  for (name in names(spellings)) {
    pattern <- sprintf(" (?i:%s)=([0-9]+)(?= )", spellings[[name]])
    given <- grepl(pattern, settings, perl = TRUE)
    digits <- sub(paste0("^.*?", pattern, ".*$"), "\\1", settings[given], perl = TRUE)
    counts[[name]] <- replace(rep(NA_real_, length(text)), given, as.double(digits))
    settings <- sub(pattern, "", settings, perl = TRUE)
  }
  out_of_range <- function(count) !is.na(count) & (count < 1 | count > max_host_slots)

  problem <- rep(NA_character_, length(text))
  problem[which(counts$slots > counts$max_slots)] <- "slots is more than max_slots"
  problem[out_of_range(counts$slots) | out_of_range(counts$max_slots)] <-
    "a count must be from 1 to 1000000"
  problem[settings != " "] <- "only slots=N and max_slots=N may follow a host, once each"
  problem[!is_host_name(host)] <- "it does not start with a host name"
  data.frame(host, counts, problem)
}

# Nothing else may pass: mpirun hands the name to ssh, where a leading dash makes an option.
is_host_name <- function(host) {
  word <- "[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}+"
  grepl(sprintf("^(%s@)?%s$", word, word), host, perl = TRUE)
}

refuse_host_line <- function(path, number, line, problem) {
  abort(
    sprintf("Line %d of the host file %s cannot be read: %s.", number, quoted(path), problem),
    "rmpipp_bad_hostfile",
    c(quoted(strtrim(line, 80L)), "Write one host a line, as in: node1, node1:4 or node1 slots=4"),
    line = number
  )
}

# Repeated hosts add up, and there a line without a count is one slot.
merge_hosts <- function(entries) {
  group <- match(tolower(entries$host), tolower(entries$host))
  repeated <- group %in% group[duplicated(group)]
  entries$slots[repeated & is.na(entries$slots)] <- 1
  totals <- rowsum(entries[c("slots", "max_slots")], group)
  data.frame(host = entries$host[unique(group)], totals, row.names = NULL)
}

# `formats` are those of slots and max_slots, as far as the launcher has them. Gives the path.
write_hostfile <- function(hosts, path, formats) {
  lines <- hosts$host
  for (i in seq_along(formats)) {
    counts <- hosts[[c("slots", "max_slots")[[i]]]]
    lines <- paste0(lines, ifelse(is.na(counts), "", sprintf(formats[[i]], counts)))
  }
  writeLines(lines, path)
  path
}

quoted <- function(text) encodeString(text, quote = "\"")

# Unlike normalizePath(), this keeps symbolic links, whose targets may differ between hosts.
absolute_path <- function(path) {
  path <- path.expand(path)
  if (startsWith(path, "/")) path else file.path(getwd(), path)
}
