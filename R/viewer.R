# The commands `rmpipp status` and `rmpipp top`. They read what src/engine/core/status_writer.cpp
# writes, and viewer-screen.R lays it out.

status_version <- 1L
# A job writes every 2 s, and a network's file system may show that late.
silent_job_seconds <- 30

status_file <- function(folder) file.path(folder, "status.json")

# `folder` is a job's, or has the folders of jobs in it.
find_job_folder <- function(folder = NULL) {
  if (is.null(folder)) folder <- c(option("log_dir"), ".")[[1L]]
  if (!dir.exists(folder)) {
    abort(sprintf("There is no folder %s. A job that ends well removes its own.", quoted(folder)))
  }
  if (file.exists(status_file(folder)) || dir.exists(file.path(folder, ".run"))) {
    return(folder)
  }
  jobs <- dir(folder, "^rmpipp-", full.names = TRUE)
  # A run's mark is named for its start.
  runs <- vapply(file.path(jobs, ".run"), function(mark) c(dir(mark), "")[[1L]], "")
  if (!any(nzchar(runs))) {
    abort(sprintf("No job has its logs in %s.", quoted(normalizePath(folder))), details = c(
      "A job shows once it has started its slaves.",
      "If yours has, name its folder, or run this where it was started."
    ))
  }
  sub("^[.]/", "", jobs[[order(runs, decreasing = TRUE, method = "radix")[[1L]]]])
}

read_job_status <- function(folder) {
  path <- status_file(folder)
  status <- read_json_file(path, simplifyVector = TRUE, simplifyMatrix = FALSE)
  if (is.null(status) && !file.exists(path)) {
    return(list(format = "rmpipp-status", version = status_version, state = "ended"))
  }
  is_ours <- has_format(status, "rmpipp-status")
  if (is_ours && status$version > status_version) {
    abort(sprintf("%s is from a newer rmpipp. Use that one's command.", quoted(path)))
  }
  if (!is_ours || !is_whole_status(status)) {
    abort(sprintf("%s is not the status of an rmpipp job, or cannot be read.", quoted(path)))
  }
  status$age <- max(0, as.double(Sys.time()) - status$written)
  status$ranks_age <- status$ranks_age + status$age
  if (status$state == "running") status$state <- fate_of_writer(status)
  status
}

is_whole_status <- function(status) {
  are_amounts <- function(x) is.numeric(x) && all(is.finite(x) & x >= 0 & x < 2^53)
  is_amount <- function(x) length(x) == 1L && are_amounts(x)
  are_counts <- function(x) is.integer(x) && are_amounts(x)
  are_texts <- function(x) is.character(x) && !anyNA(x) && all(validUTF8(x))
  is_text <- function(x) length(x) == 1L && are_texts(x)
  or_unknown <- function(test) {
    function(x) is.atomic(x) && length(x) > 0L && (all(is.na(x)) || test(x[!is.na(x)]))
  }
  is_map <- function(map) {
    has_fields(
      map,
      call = is_text, elements = or_null(is_count), finished = is_count, failed = is_count,
      restored = is_count, seconds = is_amount
    )
  }
  are_ranks <- function(ranks) {
    is.data.frame(ranks) && has_fields(
      ranks,
      rank = are_counts, host = are_texts, pid = or_unknown(are_counts), state = are_texts,
      answered = function(x) is.logical(x) && !anyNA(x), call = are_texts, site = are_texts,
      waiting_for = are_texts, element = or_unknown(are_counts), seconds = are_amounts,
      stack = or_unknown(function(x) are_counts(x) && all(x %in% seq_along(status[["stacks"]]))),
      stack_age = function(x) all(is.na(ranks$stack)) || are_amounts(x[!is.na(ranks$stack)]),
      cpu = or_unknown(are_amounts), rss = or_unknown(are_amounts),
      restarts = or_unknown(are_counts)
    )
  }
  has_fields(
    status,
    state = is_text, script = is_text, written = is_amount, seconds = is_amount,
    ranks_age = is_amount, slurm_job = is_text, slurm_end = or_null(is_text), map = or_null(is_map),
    ranks = are_ranks, stacks = function(x) is.list(x) && all(vapply(x, are_texts, NA))
  )
}

fate_of_writer <- function(status) {
  is_here <- identical(status$ranks$host[[1L]], this_host())
  if (is_here && !dir.exists(file.path("/proc", status$ranks$pid[[1L]]))) {
    return("died")
  }
  if (status$age > silent_job_seconds) "silent" else "running"
}

# Rank 0 answers from within a wait, so one that computes leaves the states as old as they are.
fresh_job_status <- function(folder, patience = 2) {
  before <- status <- read_job_status(folder)
  request <- file.path(folder, "status.wanted")
  if (status$state == "running" && file.create(request, showWarnings = FALSE)) {
    on.exit(unlink(request))
    deadline <- seconds_now() + patience
    while (identical(status$surveys, before$surveys) && seconds_now() < deadline) {
      Sys.sleep(0.1)
      status <- read_job_status(folder)
    }
  }
  if (status$state == "running") status$scheduler_left <- scheduler_seconds_left(status)
  status
}

# Slurm before 23.02 does not tell a job when it ends.
scheduler_seconds_left <- function(status) {
  end <- quietly(as.double(status$slurm_end))
  if (!isTRUE(end > 0) && grepl("^[0-9]+$", status$slurm_job)) {
    words <- c("--noheader", "--format=%e", paste0("--jobs=", status$slurm_job))
    env <- c("current", SLURM_TIME_FORMAT = "%s")
    end <- quietly(as.double(processx::run("squeue", words, env = env, timeout = 2)$stdout))
  }
  if (isTRUE(end > 0)) max(0, end - as.double(Sys.time()))
}

show_status <- function(folder = NULL, stacks = FALSE, json = FALSE) {
  folder <- find_job_folder(folder)
  status <- fresh_job_status(folder)
  if (json) {
    status$stacks <- lapply(status$stacks, I)
    text <- jsonlite::toJSON(status, auto_unbox = TRUE, null = "null", na = "null", digits = NA)
    writeLines(escape_controls(text), useBytes = TRUE)
  } else {
    writeLines(status_screen(status, folder, stacks, cli::console_width()))
  }
  0L
}

# JSON may hold these as they are, and a terminal would obey some.
escape_controls <- function(json) {
  places <- gregexpr("[\\x{7f}-\\x{9f}]", json, perl = TRUE)
  regmatches(json, places) <- lapply(regmatches(json, places), function(found) {
    sprintf("\\u%04x", vapply(found, utf8ToInt, 0L))
  })
  json
}

show_top <- function(folder = NULL, stacks = FALSE) {
  folder <- find_job_folder(folder)
  is_terminal <- isatty(stdout())
  tryCatch(
    repeat {
      status <- fresh_job_status(folder)
      height <- if (is_terminal) c(quietly(ps::ps_tty_size()[["height"]]), 24L)[[1L]] - 1L else 40L
      lines <- status_screen(status, folder, stacks, cli::console_width(), height)
      cat(if (is_terminal) "\033[H\033[J" else "\n", paste0(lines, "\n"), sep = "")
      if (!status$state %in% c("running", "silent")) break
      Sys.sleep(2)
    },
    interrupt = function(interrupt) cat("\n")
  )
  0L
}
