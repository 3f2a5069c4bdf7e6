# Errors, warnings and messages on their way from a slave to the master.

# For a calling handler: the user's frames as text, outermost first. Their "sites" cost a
# reading of the script.
capture_traceback <- function(calls = sys.calls(), with_sites = FALSE) {
  calls <- as.list(calls)
  frames <- user_frames(calls)
  shown <- 25L
  describe <- function(fun, gap) {
    if (length(frames) <= 2L * shown + 1L) {
      return(vapply(frames, fun, ""))
    }
    c(vapply(utils::head(frames, shown), fun, ""), gap, vapply(utils::tail(frames, shown), fun, ""))
  }
  site_of <- function(frame) {
    site <- quietly(call_site(calls[[frame]], calls[seq_len(frame - 1L)], NULL))
    if (isTRUE(nzchar(site))) paste(" at", site) else ""
  }
  gap <- sprintf("... %d more calls ...", length(frames) - 2L * shown)
  lines <- describe(function(frame) one_line(slim_call(calls[[frame]])), gap)
  structure(lines, sites = if (with_sites) describe(site_of, ""))
}

# The numbers of the frames that are neither this package's own work nor R's means of running it.
user_frames <- function(calls) {
  package <- topenv(environment())
  frames <- seq_len(min(length(calls), sys.nframe()))
  parents <- sys.parents()[frames]
  heads <- vapply(calls[frames], function_name, "")
  ours <- vapply(sys.frames()[frames], function(frame) identical(topenv(frame), package), NA)
  called_by_us <- c(FALSE, ours)[parents + 1L]

  hidden <- heads %in% hidden_always |
    (ours & !heads %in% getNamespaceExports(package)) |
    (called_by_us & heads %in% hidden_when_ours)
  # eval() takes a second frame, in the environment that it was given.
  hidden <- hidden | (heads == "eval" & c(FALSE, (hidden & heads == "eval")[-length(frames)]))
  guards <- which(called_by_us & heads == "withCallingHandlers")
  frames[!hidden & frames > max(guards, 0L)]
}

hidden_always <- c(
  "tryCatchList", "tryCatchOne", "doTryCatch", "withOneRestart", "withRestartList",
  "doWithOneRestart", ".handleSimpleError"
)

hidden_when_ours <- c(
  "tryCatch", "try", "withCallingHandlers", "withRestarts", "withVisible", "eval", "do.call",
  "lapply", "stop", "warning", "allowInterrupts"
)

function_name <- function(call) {
  head <- call[[1L]]
  if (is.call(head) && identical(head[[1L]], quote(`::`))) head <- head[[3L]]
  if (is.symbol(head)) as.character(head) else ""
}

# do.call() puts whole values into a call. This puts a short label in the place of each large one.
slim_call <- function(code, depth = 20L) {
  if (!is.call(code)) {
    return(if (is_small_code(code)) code else value_label(code))
  }
  if (depth == 0L) {
    return(quote(...))
  }
  parts <- as.list(code)
  if (identical(parts[[1L]], quote(`function`))) {
    # The fourth part is a source reference, which holds the whole file.
    return(call("function", parts[[2L]], slim_call(parts[[3L]], depth - 1L), NULL))
  }
  if (length(parts) > 50L) parts <- c(parts[1:50], quote(...))
  as.call(lapply(parts, slim_call, depth - 1L))
}

is_small_code <- function(code) {
  is.null(code) || is.symbol(code) ||
    (is.atomic(code) && length(code) <= 10L && utils::object.size(code) < 2000)
}

value_label <- function(value) {
  size <- if (is.vector(value)) sprintf("[%.0f]", length(value)) else ""
  as.symbol(sprintf("<%s%s>", class(value)[[1L]], size))
}

slim_condition <- function(condition) {
  if (is.list(condition) && is.call(condition[["call"]])) {
    call <- condition[["call"]]
    # R blames a command's top level on the call by which the slave runs it.
    condition["call"] <- list(if (!identical(call, quote(eval(code, globalenv())))) slim_call(call))
  }
  condition
}

# What try() would have returned, with the traceback as a further attribute.
try_error_value <- function(condition, traceback = character()) {
  condition <- slim_condition(condition)
  call <- conditionCall(condition)
  message <- paste(conditionMessage(condition), collapse = "\n")
  if (is.null(call) || function_name(as.list(call)) %in% c("doTryCatch", "eval")) {
    prefix <- "Error : "
  } else {
    prefix <- paste0("Error in ", one_line(call), " : ")
    first_line <- sub("\n.*", "", message, useBytes = TRUE)
    if (nchar(prefix) + nchar(first_line, "bytes") > 73L) prefix <- paste0(prefix, "\n  ")
  }
  structure(
    paste0(prefix, message, "\n"),
    class = "try-error", condition = condition, traceback = as.character(traceback)
  )
}

# A user's function may return the value of a try() of its own, which is no failure.
is_failure <- function(value) {
  inherits(value, "try-error") && !is.null(attr(value, "traceback", exact = TRUE))
}

# One warning for all the failures among `values`. `ranks` and `elements` run parallel to them.
warn_of_failures <- function(values, ranks, elements = NULL) {
  failed <- which(vapply(values, is_failure, NA, USE.NAMES = FALSE))
  if (length(failed) == 0L) {
    return(invisible())
  }
  ranks <- rep_len(ranks, length(values))[failed]
  elements <- elements[failed]
  texts <- vapply(values[failed], failure_message, "", USE.NAMES = FALSE)
  describe <- function(text) {
    alike <- texts == text
    who <- number_list("slave", ranks[alike])
    if (!is.null(elements)) who <- paste(number_list("element", elements[alike]), "on", who)
    paste0(who, ": ", text)
  }
  distinct <- unique(texts)
  what <- if (is.null(elements)) number_list("Slave", ranks) else number_list("Element", elements)
  warn(
    sprintf("%s failed; each error is in the result as a \"try-error\".", what),
    "rmpipp_slave_warning",
    c(
      vapply(utils::head(distinct, 5L), describe, "", USE.NAMES = FALSE),
      if (length(distinct) > 5L) sprintf("and %d other errors", length(distinct) - 5L)
    ),
    ranks = sort(unique(ranks)), index = elements
  )
}

failure_message <- function(value) {
  paste(conditionMessage(attr(value, "condition")), collapse = "\n")
}

# "slave 2", "elements 1-3,7".
number_list <- function(noun, numbers, most = 10L) {
  numbers <- sort(unique(numbers))
  breaks <- diff(numbers) != 1
  from <- numbers[c(TRUE, breaks)]
  to <- numbers[c(breaks, TRUE)]
  runs <- ifelse(from == to, sprintf("%.0f", from), sprintf("%.0f-%.0f", from, to))
  if (length(runs) > most) {
    runs <- c(runs[seq_len(most)], sprintf("... (%d in all)", length(numbers)))
  }
  paste0(noun, if (length(numbers) > 1L) "s", " ", paste(runs, collapse = ","))
}

# Signals a slave's warnings and messages here. Each keeps its class and text, and gains `$rank`.
relay_conditions <- function(conditions, rank) {
  for (condition in conditions) {
    if (is.list(condition) && is.null(condition[["rank"]])) condition[["rank"]] <- rank
    if (isTRUE(attr(condition, "rmpipp_sunk"))) {
      attr(condition, "rmpipp_sunk") <- NULL
      withRestarts(signalCondition(condition), muffleMessage = invisible, muffleWarning = invisible)
    } else if (inherits(condition, "warning")) {
      if (!inherits(condition, "rmpipp_stray_pointer") || is_first_stray()) warning(condition)
    } else if (inherits(condition, "message")) {
      message(condition)
    } else {
      signalCondition(condition)
    }
  }
}
