#' Run code on the slaves
#'
#' `mpi.remote.exec()` runs `cmd` on every slave and gives their values. `mpi.bcast.cmd()` only
#' hands it over, and returns while the slaves run it. A slave runs its commands in order, in its
#' global environment, so assignments last.
#'
#' A slave's error in `mpi.remote.exec()` becomes a `"try-error"` in its place in the result, with
#' the attributes `condition` and `traceback`, and the master gets one warning. An error in
#' `mpi.bcast.cmd()` is a warning at the master's next call, or the error of a wait that it has made
#' hopeless. The slaves' own warnings are passed on too.
#'
#' If the wait of `mpi.remote.exec()` ends in an error or is interrupted, the command is cancelled
#' and the same slaves take the next one. A `break` in `mpi.bcast.cmd()` ends a slave's loop.
#'
#' On any other rank than `rank`, `mpi.bcast.cmd()` waits for the next command and gives it
#' unevaluated. A slave script of your own (see [mpi.spawn.Rslaves()]) loops over that. When the
#' slaves are closed it gets `break`, and if it goes on, Rmpi's word for the end, `"kaerb"`.
#'
#' @param cmd R code, unquoted. With `...`, the function to call, written `f`, `f()` or `"f"`; the
#'   slaves look it up.
#' @param ... Arguments for that function. The master evaluates them.
#' @param simplify `TRUE` to give a data frame where possible.
#' @param comm A whole number: the communicator.
#' @param ret `FALSE` to return at once, without values.
#' @param rank A whole number: the rank that gives the command.
#' @param nonblock,sleep Accepted for Rmpi's sake, and without effect.
#' @return For `mpi.remote.exec()`, a list with the names `slave1`, `slave2` and so on. With
#'   `simplify`, plain integer, double or raw vectors of one type and length become the columns
#'   `X1`, `X2`, ... of a data frame, without their names. `mpi.bcast.cmd()` gives `NULL` invisibly.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.bcast.cmd(me <- mpi.comm.rank())
#' mpi.remote.exec(me^2)
#' mpi.remote.exec(rnorm, 3)
#' mpi.close.Rslaves()
#' }
#' @export
mpi.remote.exec <- function(cmd, ..., simplify = TRUE, comm = 1, ret = TRUE) {
  if (missing(cmd)) abort("`cmd` is missing: give the code for the slaves to run.")
  command <- list(substitute(cmd), ...)
  if (!missing(simplify)) simplify <- check_flag(simplify)
  if (missing(ret) || check_flag(ret)) {
    return(cpp_remote_exec(command, comm, simplify))
  }
  cpp_give_code(command, comm, "run", "mpi.remote.exec")
  invisible()
}

#' @rdname mpi.remote.exec
#' @export
mpi.bcast.cmd <- function(cmd = NULL, ..., rank = 0, comm = 1, nonblock = FALSE, sleep = 0.1) {
  own_rank <- cpp_comm_rank(comm)
  if (!missing(rank)) rank <- check_whole(rank, max = cpp_comm_size(comm) - 1L)
  if (own_rank != rank) {
    if (cpp_owes_reply()) {
      abort(
        "On a slave, mpi.bcast.cmd() waits for the next command, but this one has yet to answer.",
        details = "Call mpi.bcast.cmd() on the master."
      )
    }
    return(next_own_command(comm, rank))
  }
  code <- substitute(cmd)
  if (identical(code, quote(break))) {
    cpp_give_code(list(code), comm, "leave", "mpi.bcast.cmd")
  } else if (...length() == 0L && breaks_out(code) && runs_our_loop(comm)) {
    pool_post(comm, integer(), "run_or_leave", code, "mpi.bcast.cmd", command_label(code))
  } else {
    cpp_give_code(list(code, ...), comm, "run", "mpi.bcast.cmd")
  }
  invisible()
}

# True if `code` has a `break` outside its own loops.
breaks_out <- function(code) {
  if (!is.call(code) || !"break" %in% all.names(code)) {
    return(FALSE)
  }
  name <- function_name(code)
  name == "break" ||
    (!name %in% c("for", "while", "repeat") && any(vapply(as.list(code), breaks_out, NA)))
}

runs_our_loop <- function(comm) {
  !is.null(pool_id(comm)) && is.null(pools[[pool_key(comm)]]$daemon)
}

# On a slave. A `break` outside the code's own loops ends the slave's, as in `if (done) break`.
run_or_leave <- function(code) {
  # The loop has to be in the code's environment, and must call eval() to be found from there.
  rounds <- list2env(list(begun = 0L))
  eval(bquote(while ((.(count_round))(.(rounds)) == 1L) eval(quote(.(code)))), globalenv())
  if (rounds$begun == 1L) invokeRestart("rmpipp_leave")
}

count_round <- function(rounds) rounds$begun <- rounds$begun + 1L

# `command` is a function, as the user wrote it, and its arguments.
command_call <- function(command) {
  head <- command[[1L]]
  if (is.character(head)) head <- as.symbol(head)
  yields_function <- c("function", "::", ":::", "$", "[[", "(")
  if (is.call(head) && !function_name(head) %in% yields_function) {
    if (length(head) > 1L) {
      abort(
        sprintf("The command %s cannot take further arguments.", command_label(head)),
        details = "Give a function and then all its arguments, as in mpi.remote.exec(f, a = 1).",
        call = NULL
      )
    }
    head <- head[[1L]]
  }
  as_data <- function(value) if (is.language(value)) call("quote", value) else value
  as.call(c(list(head), lapply(command[-1L], as_data)))
}

command_label <- function(code) enc2utf8(one_line(slim_call(code)))

#' Run setup code now and after every restart
#'
#' Runs `expr` on all slaves, and again in each new R that replaces a dead one. A new R gets the
#' attached packages and the shipped objects back by itself; use this for the rest, such as opening
#' a database or compiling code. On a slave, `.restarted` is `FALSE` the first time and `TRUE` after
#' a restart. A restarted slave runs the code alone, so it cannot call a collective then. If the
#' code fails there, that R ends and another is tried; after five failures the slave is given up.
#'
#' After a restart the code finds each object as it was last shipped. So if you ship a new value of
#' something that the code uses, call `mpi_setup()` again, or a restarted slave will differ from the
#' others. The code may remove a shipped object, which is then kept for a restart. One that another
#' command removes is gone.
#'
#' @param expr R code, unquoted. It runs in each slave's global environment.
#' @param comm A whole number: the communicator. Slaves are started if 1 has none.
#' @return `NULL`, invisibly. If the code fails on a slave, that is an
#'   `rmpipp_slave_error`, and that slave will not run it again.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi_setup({
#'   scratch <- tempfile()
#'   if (.restarted) message("back again")
#' })
#' mpi.close.Rslaves()
#' }
#' @export
mpi_setup <- function(expr, comm = 1) {
  if (missing(expr)) abort("`expr` is missing: give the code for the slaves to run.")
  if (check_whole(comm) == 1L) ensure_slaves()
  command_id <- cpp_give_code(list(substitute(expr)), comm, "setup", "mpi_setup")
  replies <- tryCatch(
    pool_await_each(comm, command_id, "mpi_setup"),
    rmpipp_slave_died = function(error) stop(with_setup_advice(error, "the slaves"))
  )
  failed <- Filter(function(reply) reply$outcome != "value", replies)
  ranks <- vapply(failed, `[[`, 0L, "rank")
  dead <- Filter(function(reply) reply$outcome == "died", failed)
  if (length(dead) > 0L) {
    error <- with_other_deaths(dead[[1L]]$condition, comm, double(), dead)
    for (reply in utils::head(Filter(function(reply) reply$outcome == "error", failed), 1L)) {
      error$message <- join_lines(error$message, c(
        sprintf("The code also failed on slave %d:", reply$rank), trimws(reply$value)
      ))
    }
    stop(as_told(with_setup_advice(error, number_list("slave", ranks))))
  }
  fatal <- Filter(is_masters_error, failed)
  if (length(fatal) > 0L) raise_reply_errors(fatal)
  if (length(failed) > 0L) {
    abort(
      sprintf("The setup code failed on %s:", number_list("slave", ranks)), "rmpipp_slave_error",
      trimws(c(failed[[1L]]$value, "It was interrupted.")[[1L]]),
      ranks = ranks, traceback = attr(failed[[1L]]$value, "traceback")
    )
  }
  invisible()
}

with_setup_advice <- function(death, slaves) {
  death$message <- join_lines(death$message, sprintf(
    "That leaves out the code of this call. Call it again to set up %s.", slaves
  ))
  death
}
