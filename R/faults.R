# Turns what the engine reports into R conditions. See src/r/session/fault_value.h for the input.

fault_classes <- list(
  usage = NULL,
  spawn = "rmpipp_spawn_error",
  slave_error = "rmpipp_slave_error",
  slave_died = "rmpipp_slave_died",
  deadlock = c("rmpipp_deadlock", "rmpipp_hang"),
  mismatch = c("rmpipp_mismatch", "rmpipp_hang"),
  timeout = c("rmpipp_timeout", "rmpipp_hang")
)

raise_fault <- function(fault) {
  condition <- fault_condition(fault)
  tell_past_package(fault)
  # R would cut an uncaught message at 1000 bytes, and the report's path comes last.
  old <- options(warning.length = 8170L)
  on.exit(options(old))
  stop(as_told(condition))
}

fault_condition <- function(fault) {
  frame <- entry_frame()
  call <- if (frame > 0L) sys.call(frame)
  if (fault$kind == "usage") {
    return(new_error(fault$headline, NULL, fault$details, ranks = fault$ranks, call = call))
  }

  tell_launcher_of_loss(fault)
  details <- c(
    if (frame > 0L) caller_line(call, sys.calls()[seq_len(frame - 1L)]),
    fault$details,
    if (frame > 0L) shipping_hint(fault, sys.function(frame), call),
    profile_hint(fault),
    if (nzchar(fault$log)) paste("State of all ranks:", short_path(fault$log))
  )
  # The message shows the call, so the condition has none for R to print a second time.
  condition <- new_error(
    fault$headline, fault_classes[[fault$kind]], details,
    ranks = fault$ranks, status = fault$status,
    log = if (nzchar(fault$log)) fault$log else NA_character_, call = NULL
  )
  if (nzchar(fault$path)) condition$path <- fault$path
  if (fault$kind == "slave_died") {
    condition$deaths <- fault$deaths
    condition$given_up <- any(fault$deaths$kind %in% c("given_up", "lost"))
  }
  condition
}

caller_line <- function(call, calls) {
  site <- call_site(call, calls)
  paste(if (nzchar(site)) paste0("at ", site, " ") else "in", call_label(call))
}

# A master that broadcasts to idle slaves most likely meant to give them a variable.
shipping_hint <- function(fault, fun, call) {
  status <- fault$status
  to_idle_slaves <- fault$kind == "deadlock" && !0L %in% c(status$rank, fault$ranks) &&
    all(status$state[status$rank %in% fault$ranks] == "idle")
  broadcasts <- mget(c("mpi.bcast", "mpi.bcast.Robj"), topenv(), ifnotfound = list(NULL))
  if (!to_idle_slaves || !any(vapply(broadcasts, identical, NA, fun))) {
    return(NULL)
  }
  value <- quietly(match.call(fun, call, envir = emptyenv())[[names(formals(fun))[[1L]]]])
  name <- if (is.name(value)) deparse(value, backtick = TRUE) else "name"
  sprintf("To give the slaves a variable, use mpi.bcast.Robj2slave(%s).", name)
}

short_path <- function(path) {
  here <- paste0(getwd(), "/")
  if (here != "/" && startsWith(path, here)) sub(here, "", path, fixed = TRUE) else path
}

# One warning for each group of notices that differ only in their rank. A handler may leave at the
# first, so lost state comes first, and the `death` that the call has met is raised in any case.
raise_notices <- function(notices, death = NULL) {
  if (!is.null(death)) on.exit(raise_fault(death))
  notices <- notices[order(vapply(notices, `[[`, "", "kind") %in% c("error", "warning"))]
  keys <- vapply(notices, function(one) paste(one$kind, one$call, one$message, sep = "\n"), "")
  for (group in split(notices, factor(keys, unique(keys)))) {
    ranks <- sort(unique(vapply(group, `[[`, 0L, "rank")))
    text <- describe_notice(group[[1L]], ranks)
    warn(
      text[[1L]], if (group[[1L]]$kind != "unreceived") "rmpipp_slave_warning", text[-1L],
      ranks = ranks, traceback = group[[1L]]$traceback
    )
  }
  invisible()
}

after_restart <- c(
  "The new R has the attached packages, the shipped objects and the mpi_setup() code.",
  "Whatever other commands had made or changed there is lost."
)

describe_notice <- function(notice, ranks) {
  slaves <- number_list("slave", ranks)
  within <- if (nzchar(notice$call)) paste(" in", notice$call) else ""
  quoted <- strsplit(notice$message, "\n", fixed = TRUE)[[1L]]
  switch(notice$kind,
    error = c(
      sprintf("An earlier command failed on %s%s:", slaves, within), quoted,
      if (length(notice$traceback) > 0L) {
        paste("Traceback:", paste(utils::tail(notice$traceback, 8L), collapse = " > "))
      }
    ),
    warning = c(sprintf("An earlier command gave a warning on %s%s:", slaves, within), quoted),
    shipment_failed = c(sprintf("An object did not reach %s%s:", slaves, within), quoted),
    replaced = c(
      sprintf("R on %s ignored the interrupt%s and was replaced.", slaves, within), quoted,
      after_restart, "options(rmpipp.grace) sets how long a slave may take to stop."
    ),
    died = c(sprintf("R on %s has died%s.", slaves, within), quoted),
    unreceived = c(quoted, "Receive every message before the ranks end.")
  )
}
