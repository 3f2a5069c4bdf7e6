# The life of a slave's R. The loop itself is in src/r/session/slave_loop.cpp.

slave_main <- function() {
  serve_master()
  quit(save = "no", runLast = FALSE)
}

serve_master <- function() {
  attach_again(c("rmpipp", getOption("defaultPackages")))
  cpp_begin_slave()
  restore_options()
  list2env(list(.comm = 1, .intercomm = 2, .nonblock = TRUE, .sleep = 0.1), globalenv())
  seed_from_system()
  begin_own_session()
  mpi.hostinfo(1)
  withRestarts(serve_commands(1L, 0L, hands_over = FALSE), rmpipp_leave = function() NULL)
  cpp_leave()
}

# R's own seed comes from the time and the pid, which two hosts may share.
seed_from_system <- function() {
  set.seed(1L, kind = "Mersenne-Twister")
  source <- file("/dev/urandom", "rb", raw = TRUE)
  on.exit(close(source))
  words <- readBin(source, "integer", 624L)
  state <- globalenv()
  state$.Random.seed[-(1:2)] <- replace(words, is.na(words), 0L)
}

# The handlers are set up once, and again only after a command has failed. Gives NULL at the end,
# or with `hands_over` the code of a command for the caller to run, in a list.
serve_commands <- function(comm, from, hands_over) {
  state <- list2env(list(conditions = NULL, traceback = character(), failure = NULL))
  serve <- function() {
    withCallingHandlers(
      list(cpp_serve(comm, from, hands_over, state, state$failure)),
      error = function(error) {
        pass_on_caught(error, reporter_of_error(), state)
        state$traceback <- capture_traceback()
      },
      warning = function(warning) keep_warning(warning, state)
    )
  }
  # stop() with a condition that is no error then takes the restart below, and does not end R.
  old <- options(error = function() aborts$message <- geterrmessage())
  on.exit(options(old))
  # An interrupt between two rounds would end this R.
  suspendInterrupts(repeat {
    ending <- withRestarts(
      tryCatch(allowInterrupts(serve()), error = identity, interrupt = identity),
      abort = abort_error
    )
    if (!inherits(ending, "condition")) break
    stage <- cpp_slave_stage()
    if (stage == "between" && (hands_over || inherits(ending, "error"))) stop(ending)
    state$failure <- if (stage != "between") describe_failure(ending, stage, state)
  })
  ending[[1L]]
}

aborts <- new.env(parent = emptyenv())

# For the restart "abort". Unless stop() has led there, R's last error message is an unrelated one.
abort_error <- function() {
  message <- c(aborts$message, "The code has invoked the restart \"abort\".")[[1L]]
  aborts$message <- NULL
  simpleError(sub("^Error: ", "", trimws(message)))
}

# A new R that lacks a package, an object or the work of the setup code could give wrong results.
quit_unrestored <- function() {
  cat("This R could not be restored, so it ends.\n", file = stderr())
  quit(save = "no", status = 1L, runLast = FALSE)
}

# A command is a list of its code alone, or of a function and its arguments.
code_of <- function(command) if (length(command) == 1L) command[[1L]] else command_call(command)

run_command <- function(command) {
  code <- code_of(command)
  eval(code, globalenv())
}

# On a slave, a list of the code that run_command() has, or NULL in other work.
running_command <- function() {
  frame <- Find(function(n) identical(sys.function(n), run_command), seq_len(sys.nframe()))
  if (!is.null(frame)) list(sys.frame(frame)$code)
}

most_warnings <- 50L

keep_warning <- function(warning, state) {
  level <- getOption("warn", 0L)
  if (level >= 2L) {
    return()
  }
  if (level >= 0L) {
    cat("Warning: ", conditionMessage(warning), "\n", sep = "", file = stderr())
    if (length(state$conditions) < most_warnings) {
      state$conditions <- c(state$conditions, list(slim_condition(warning)))
    }
  }
  tryInvokeRestart("muffleWarning")
}

# message(e) and warning(e) of an error that the code has caught do not end the command.
pass_on_caught <- function(error, reporter, state) {
  if (reporter == "warning") {
    keep_warning(simpleWarning(conditionMessage(error), conditionCall(error)), state)
  } else if (reporter == "message") {
    cat(conditionMessage(error), file = stderr(), sep = "")
    invokeRestart("muffleMessage")
  }
}

# For the engine, whose text is UTF-8.
condition_messages <- function(conditions) {
  messages <- vapply(conditions, function(one) paste(conditionMessage(one), collapse = "\n"), "")
  unique(as_utf8(messages))
}

describe_failure <- function(condition, stage, state) {
  traceback <- state$traceback
  state$traceback <- character()
  if (inherits(condition, "interrupt")) {
    return(list(cancelled = TRUE))
  }
  if (stage != "running") {
    state$conditions <- NULL
    condition <- shipping_error(condition, stage)
  }
  value <- try_error_value(portable_condition(condition), traceback)
  cat(value, if (length(traceback)) paste("Traceback:", paste(traceback, collapse = " > "), "\n"),
    sep = "", file = stderr()
  )
  list(
    cancelled = FALSE, value = structure(value, is_shipping = if (stage != "running") TRUE),
    message = condition_messages(list(condition)), traceback = as_utf8(traceback),
    is_verdict = inherits(condition, c("rmpipp_hang", "rmpipp_slave_died", "rmpipp_slave_error"))
  )
}

# An error in getting a command or in returning its value. It is sure to be shippable.
shipping_error <- function(error, stage) {
  rank <- cpp_comm_rank(if (cpp_launch_facts()$slave) 1L else 0L)
  action <- if (stage == "receiving") "take in what the master sent" else "return its result"
  preface <- sprintf("Slave %d (rank %d) could not %s: ", rank, rank, action)
  told <- new_error(
    paste0(preface, conditionMessage(error)), intersect(class(error), "rmpipp_unshippable"),
    ranks = rank, call = NULL
  )
  if (inherits(error, "rmpipp_unshippable") && !is.null(error$route)) {
    told$path <- error$path
    told$route <- replace(error$route, "preface", preface)
  }
  told
}

# For reports: site, code and stack in one character vector.
locate_quietly <- function() {
  calls <- sys.calls()
  place <- tryCatch(whereabouts(calls), condition = function(condition) NULL)
  enc2utf8(as.character(c(place$site, place$code, place$stack)))
}
