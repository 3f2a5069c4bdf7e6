# A job's status as lines for a terminal.

# A job makes its folder only when it needs one.
newer_job_hint <- "A newer job shows only once it has started its slaves."

status_screen <- function(status, folder, with_stacks = FALSE, width = 80L, height = 40L) {
  if (status$state == "ended") {
    fate <- paste0(folder, ": the job has ended, or has no slaves just now.")
    return(harmless(c(fate, newer_job_hint), Inf))
  }
  head <- c(describe_job(status, folder), describe_map(status), describe_age(status), "")
  stacks <- if (with_stacks) c("", merged_stacks(status))
  width <- max(width, 72L)
  table <- rank_lines(status, width, max(6L, height - length(head) - length(stacks) - 1L))
  harmless(c(head, table, stacks), width)
}

# Text from the job must not steer the terminal.
harmless <- function(lines, width) {
  lines <- gsub("[\\p{Cc}\\p{Cf}]", "?", enc2utf8(lines), perl = TRUE)
  is_long <- nchar(lines, "width") > width
  if (any(is_long)) lines[is_long] <- paste0(strtrim(lines[is_long], width - 3L), "...")
  trimws(lines, "right")
}

describe_job <- function(status, folder) {
  ago <- clock_time(status$age)
  fate <- switch(status$state,
    running = "running",
    failed = sprintf("FAILED with an error %s ago", ago),
    terminated = sprintf("ENDED by SIGTERM %s ago", ago),
    died = sprintf("DIED about %s ago", ago),
    sprintf("SILENT for %s: it has died, or is suspended or cut off", ago)
  )
  c(
    sprintf("%s: %s", folder, fate),
    if (status$state != "running") newer_job_hint,
    paste0(
      if (nzchar(status$script)) paste0(basename(status$script), ", "),
      counted(nrow(status$ranks), "rank"), " on ",
      counted(length(unique(status$ranks$host)), "host"),
      " for ", clock_time(status$seconds)
    ),
    if (!is.null(status$scheduler_left)) {
      paste("The scheduler allows", clock_time(status$scheduler_left), "more.")
    }
  )
}

describe_map <- function(status) {
  map <- status$map
  if (is.null(map)) {
    return(NULL)
  }
  number <- function(count) format(count, big.mark = ",", scientific = FALSE)
  rate <- (map$finished - map$restored) / map$seconds
  left <- if (isTRUE(rate > 0) && !is.null(map$elements)) (map$elements - map$finished) / rate
  unit <- c(second = 1, minute = 60, hour = 3600)[3L - findInterval(rate, c(1 / 60, 1))]
  done <- if (is.null(map$elements)) {
    paste(number(map$finished), "done")
  } else {
    share <- floor(100 * map$finished / map$elements)
    sprintf("%s of %s (%.0f%%)", number(map$finished), number(map$elements), share)
  }
  c(
    paste0(call_name(map$call), ": ", toString(c(
      done, paste(number(map$failed), "failed"),
      if (isTRUE(rate > 0)) paste(number(signif(rate * unit, 2L)), "per", names(unit)),
      if (!is.null(left) && status$state == "running") paste(clock_time(left), "left")
    ))),
    if (isTRUE(left > status$scheduler_left)) "At this rate the map will not end in time."
  )
}

describe_age <- function(status) {
  if (status$ranks_age > 5) {
    cause <- if (status$state == "running" && !status$ranks$answered[[1L]]) ", as rank 0 computes"
    paste0("The ranks' states are ", clock_time(status$ranks_age), " old", cause, ".")
  }
}

# Ranks at work come first, the longest-running first. As many as fit have a line of their own, and
# the others share one with those that are alike.
rank_lines <- function(status, width, height) {
  ranks <- status$ranks
  ranks$state[!ranks$answered & ranks$state == "running"] <- "busy"
  order <- match(ranks$state, c("dead", "stopped", "unreachable", "running", "busy"), nomatch = 6L)
  ranks <- ranks[order(order, -ranks$seconds), ]
  ranks$where <- ifelse(nzchar(ranks$site), ranks$site, ranks$call)
  ranks$where[ranks$state == "busy"] <- "outside rmpipp"
  kinds <- paste(ranks$state, ranks$where, ranks$restarts > 0L)
  singles <- min(sum(!ranks$state %in% c("idle", "waiting")), height - length(unique(kinds)) - 1L)
  if (nrow(ranks) >= height) singles <- min(singles, 8L)
  kinds[seq_len(max(0L, singles))] <- seq_len(max(0L, singles))
  groups <- split(ranks, factor(kinds, unique(kinds)))
  shown <- utils::head(groups, height - 1L)
  cells <- rbind(
    c("ranks", "state", "element", "time", "CPU", "memory", "restarts", "at"),
    do.call(rbind, lapply(shown, rank_cells))
  )
  for (j in 1:7) cells[, j] <- format(cells[, j], justify = if (j <= 2L) "left" else "right")
  # A script's name gives way, and its line stays.
  excess <- nchar(cells[, 8L]) - (width - sum(nchar(cells[1L, 1:7]) + 2L))
  name <- attr(regexpr("^.+(?=:[0-9])", cells[, 8L], perl = TRUE), "match.length")
  cut <- pmin(excess + 3L, name)
  long <- excess > 0L & cut > 3L
  cells[long, 8L] <- paste0("...", substring(cells[long, 8L], cut[long] + 1L))
  hidden <- nrow(ranks) - sum(vapply(shown, nrow, 0L))
  c(apply(cells, 1L, paste, collapse = "  "), if (hidden > 0L) paste("and", hidden, "more ranks"))
}

# A group shows its longest time, its mean CPU and its largest memory.
rank_cells <- function(group) {
  known <- function(values, summary, format) {
    if (all(is.na(values))) "" else format(summary(values[!is.na(values)]))
  }
  elements <- group$element[!is.na(group$element)]
  waits_for <- unique(group$waiting_for)
  has_target <- length(waits_for) == 1L && nzchar(waits_for)
  c(
    brief_numbers(group$rank, "ranks"), group$state[[1L]], brief_numbers(elements, "in all"),
    if (group$state[[1L]] == "busy") "" else clock_time(max(group$seconds)),
    known(group$cpu, mean, function(cpu) sprintf("%.0f%%", cpu)),
    known(group$rss, max, format_size), known(group$restarts, sum, as.character),
    paste0(group$where[[1L]], if (has_target) paste(", for", waits_for))
  )
}

brief_numbers <- function(numbers, noun) {
  text <- if (length(numbers) > 0L) sub("^s? ", "", number_list("", numbers)) else ""
  if (nchar(text) > 11L) paste(length(numbers), noun) else text
}

# A tree of calls, which names the ranks wherever they part.
merged_stacks <- function(status) {
  ranks <- status$ranks[!is.na(status$ranks$stack), ]
  if (nrow(ranks) == 0L) {
    return("No rank has given its R stack.")
  }
  branch <- function(stacks, ranks, indent, is_named) {
    heads <- vapply(stacks, function(stack) c(stack, NA)[[1L]], "")
    calls <- names(sort(table(heads), decreasing = TRUE))
    unlist(lapply(calls, function(call) {
      own <- which(heads == call)
      parts <- !is_named || length(own) < length(ranks)
      label <- if (parts) paste0(indent, number_list("rank", ranks[own], 6L), ":")
      if (parts) indent <- paste0(indent, "  ")
      c(
        label, paste0(indent, call), branch(lapply(stacks[own], `[`, -1L), ranks[own], indent, TRUE)
      )
    }))
  }
  age <- max(ranks$stack_age) + status$ranks_age
  c(
    paste0("R stacks, outermost call first", if (age > 5) paste(", up to", clock_time(age), "old")),
    branch(status$stacks[ranks$stack], ranks$rank, "", FALSE)
  )
}
