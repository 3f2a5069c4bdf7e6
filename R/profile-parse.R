# Reads one process's profile, as src/profile/format.cpp writes it.

profile_magic <- "rmpipp-profile\t"
profile_version <- 2L
largest_profile_file <- 2^28

# The fields of each kind of line: 0 stands for a whole number and "" for text.
profile_lines <- list(
  process = list(rank = 0, role = "", host = "", pid = 0, started = 0, run = ""),
  site = list(id = 0, call = "", site = ""),
  meeting = list(key = "", before = 0, after = 0),
  event = list(id = 0, serializing = 0, count = 0, start = 0, duration = 0, waited = 0, bytes = 0),
  work = list(first = 0, count = 0, start = 0, duration = 0),
  total = list(
    id = 0, count = 0, bytes = 0, serializing = 0, transferring = 0, waiting = 0, largest = 0,
    object = ""
  ),
  sent = list(first = 0, ranks = 0, bytes = 0),
  stopped = list(at = 0),
  end = list(at = 0, finished = 0)
)

read_profile_file <- function(path) {
  if (dir.exists(path) || file.access(path, 4L) != 0L) {
    abort(sprintf("'%s' cannot be read as a file. Check its permissions.", path))
  }
  size <- file.size(path)
  if (size > largest_profile_file) refuse_foreign_profile(path)
  bytes <- if (size > 0) readBin(path, "raw", size) else raw()
  magic <- utils::head(charToRaw(profile_magic), length(bytes))
  if (!identical(bytes[seq_along(magic)], magic)) refuse_foreign_profile(path)
  # A crash can leave zeros in a file, and an R string cannot hold them.
  zero <- grepRaw(as.raw(0L), bytes, fixed = TRUE)
  parse_profile(rawToChar(if (length(zero)) bytes[seq_len(zero - 1L)] else bytes), path)
}

refuse_foreign_profile <- function(path) {
  abort(
    sprintf("'%s' is not an rmpipp profile.", path),
    details = "Name the folder that RMPIPP_PROFILE named, and keep other .rmpipp files out of it."
  )
}

# A list with a data frame for each kind of line, or NULL if the text ends before it names its rank.
parse_profile <- function(text, source) {
  # Version control and file transfers may have changed the line ends.
  text <- gsub("\r\n?", "\n", text, perl = TRUE, useBytes = TRUE)
  lines <- strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)[[1L]]
  if (!grepl("\n$", text, useBytes = TRUE, perl = TRUE)) lines <- lines[-length(lines)]
  if (length(lines) == 0L) {
    return(NULL)
  }
  check_profile_version(lines[[1L]], source)
  lines <- sound_profile_lines(lines[-1L])
  record <- Map(parse_profile_lines, names(profile_lines), MoreArgs = list(lines = lines))
  if (nrow(record$process) != 1L || abs(record$process$rank) > .Machine$integer.max) {
    return(NULL)
  }
  record$whole <- nrow(record$end) == 1L
  if (record$whole) record else complete_from_events(record)
}

check_profile_version <- function(line, source) {
  if (!grepl(paste0("^", profile_magic, "[0-9]+$"), line, useBytes = TRUE)) {
    refuse_foreign_profile(source)
  }
  if (!line %in% paste0(profile_magic, seq_len(profile_version))) {
    abort(
      sprintf("'%s' is in a profile format other than versions 1 to %d.", source, profile_version),
      details = "Read it with the version of rmpipp that wrote it."
    )
  }
}

# Those up to the end line, or to the first that is damaged.
sound_profile_lines <- function(lines) {
  patterns <- vapply(profile_lines, function(fields) {
    paste0("\t", ifelse(vapply(fields, is.numeric, NA), "-?[0-9]{1,20}", "[ -~]*"), collapse = "")
  }, "")
  pattern <- sprintf("^(?:%s)$", paste0(names(patterns), patterns, collapse = "|"))
  damaged <- match(FALSE, grepl(pattern, lines, perl = TRUE, useBytes = TRUE), length(lines) + 1L)
  lines <- lines[seq_len(damaged - 1L)]
  lines[seq_len(match(TRUE, startsWith(lines, "end\t"), length(lines)))]
}

parse_profile_lines <- function(kind, lines) {
  lines <- lines[startsWith(lines, paste0(kind, "\t"))]
  fields <- scan(
    text = lines, what = c(list(NULL), profile_lines[[kind]]),
    sep = "\t", quote = "", na.strings = character(), fill = TRUE, quiet = TRUE
  )[-1L]
  list2DF(rapply(fields, decode_percents, "character", how = "replace"))
}

# Bytes that are not UTF-8 come out as "<e9>".
decode_percents <- function(text) {
  coded <- grepl("^([^%]|%(?!00)[0-9A-F]{2})*$", text, perl = TRUE) & grepl("%", text, fixed = TRUE)
  decoded <- vapply(text[coded], utils::URLdecode, "", USE.NAMES = FALSE)
  text[coded] <- iconv(decoded, "UTF-8", "UTF-8", sub = "byte")
  text
}

# Totals come last in a file, so one that is cut off has to make do with its timeline.
complete_from_events <- function(record) {
  event <- record$event
  event$object <- character(nrow(event))
  event$largest <- numeric(nrow(event))
  event$waiting <- event$waited
  event$transferring <- (event$duration - event$waited) * (1 - event$serializing)
  event$serializing <- event$duration * event$serializing
  record$total <- rbind(record$total, event[!event$id %in% record$total$id, names(record$total)])
  busy <- sum(record$total$serializing, record$total$transferring, record$total$waiting)
  record$end <- data.frame(at = max(busy, event$start + event$duration), finished = 0)
  record
}
