#' Apply a function on the slaves, element by element
#'
#' `mpi.apply()` gives element `i` of `X` to slave `i`. All run at the same time, so `FUN` may call
#' collectives. `mpi.applyLB()` takes any number of elements and gives the next ones to whichever
#' slave is free, in batches that adapt to how long an element takes. When one turns out slow,
#' the rest of its batch goes to other slaves while it runs. (A slave without a supervisor can
#' give them up only when its R checks for interrupts.)
#'
#' `FUN` travels with its enclosing environments, up to the global one. Ship the global variables
#' that it uses with [mpi.bcast.Robj2slave()], or use [mpi_map()], which finds them.
#'
#' @section Errors and deaths:
#' An error in `FUN` does not stop the other elements. Its place in the result holds a
#' `"try-error"` with the attributes `condition` and `traceback`, and one warning names the
#' elements and slaves. Warnings are relayed to the master; messages go to the slave's log.
#'
#' If a slave dies, the call raises `rmpipp_slave_died`, whose `$index` is the element that was
#' running. [mpi_map()] runs such elements again. Slaves that die within half a second of the first
#' are named in the same error.
#'
#' @section Repeating a run:
#' When there are more jobs than slaves, the global variable `.mpi.applyLB` records the slave that
#' did each job. Seed the slaves as before and pass it as `apply.seq` to get the same random
#' numbers. Keep its attributes: if a slave did its jobs out of order, they say so.
#'
#' @param X A vector, a list, or anything else that [lapply()] takes.
#' @param FUN A function, or its name.
#' @param ... Further arguments of `FUN`. They are evaluated on the master and sent once.
#' @param apply.seq `NULL`, or an integer vector with the slave for each job.
#' @param comm The number of the slaves' communicator.
#' @param sleep Ignored. No wait keeps a core busy, so each `i` form is the same as its plain form.
#' @return The list that `lapply(X, FUN, ...)` gives.
#' @seealso [mpi.parLapply()]
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.apply(c(a = 10, b = 20), function(x) x + mpi.comm.rank())
#'
#' mpi.setup.rngstream(1)
#' first <- mpi.applyLB(1:7, rnorm, mean = 2)
#' mpi.setup.rngstream(1)
#' identical(first, mpi.applyLB(1:7, rnorm, mean = 2, apply.seq = .mpi.applyLB))
#' mpi.close.Rslaves()
#' }
mpi.apply <- function(X, FUN, ..., comm = 1) {
  fun <- match.fun(FUN)
  apply_one_each(X, fun, dots_values(...), comm, "mpi.apply")
}

#' @rdname mpi.apply
#' @export
mpi.iapply <- function(X, FUN, ..., comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_one_each(X, fun, dots_values(...), comm, "mpi.iapply")
}

#' @rdname mpi.apply
#' @export
mpi.applyLB <- function(X, FUN, ..., apply.seq = NULL, comm = 1) {
  fun <- match.fun(FUN)
  apply_balanced(X, fun, dots_values(...), apply.seq, comm, "mpi.applyLB")
}

#' @rdname mpi.apply
#' @export
mpi.iapplyLB <- function(X, FUN, ..., apply.seq = NULL, comm = 1, sleep = 0.01) {
  fun <- match.fun(FUN)
  apply_balanced(X, fun, dots_values(...), apply.seq, comm, "mpi.iapplyLB")
}

apply_one_each <- function(x, fun, args, comm, call) {
  elements <- as_elements(x)
  slaves <- pool_size(comm)
  if (length(elements) > slaves) {
    abort(
      sprintf("`X` has %d elements, more than the %d slaves.", length(elements), slaves),
      details = sprintf("%s() gives each slave one element. Use mpi.applyLB() for more.", call)
    )
  }
  plan <- assigned_plan(as.list(seq_along(elements)), slaves)
  values_of_run(run_job(new_job(fun, args), elements, plan, comm, call))
}

apply_balanced <- function(x, fun, args, replay, comm, call) {
  elements <- as_elements(x)
  slaves <- pool_size(comm)
  plan <- if (is.null(replay) || length(elements) <= slaves) {
    balanced_plan(length(elements), slaves)
  } else {
    replayed_plan(replay, length(elements), slaves, "apply.seq")
  }
  run <- run_job(new_job(fun, args), elements, plan, comm, call)
  if (length(elements) > slaves) publish_record(".mpi.applyLB", assignment_record(run))
  values_of_run(run)
}

# Cuts the elements into `jobs` blocks. Up to the number of slaves, block i goes to slave i.
apply_in_blocks <- function(x, fun, args, jobs, replay, comm, call) {
  slaves <- pool_size(comm)
  jobs <- check_count(jobs, min = 1, name = "job.num")
  elements <- as_elements(x)
  blocks <- .splitIndices(length(elements), min(jobs, length(elements)))
  plan <- if (length(blocks) <= slaves) {
    assigned_plan(blocks, slaves)
  } else if (is.null(replay)) {
    queued_plan(blocks)
  } else {
    replayed_plan(replay, length(blocks), slaves, "apply.seq", blocks)
  }
  run <- run_job(new_job(fun, args), elements, plan, comm, call)
  if (length(blocks) > slaves) publish_record(".mpi.applyLB", run$ranks[cumsum(lengths(blocks))])
  values_of_run(run)
}

# Like replicate() and Rmpi, this drops a fraction: scripts compute counts, as in n / slaves.
check_count <- function(value, min = 0, name = deparse(substitute(value))) {
  check_whole(if (is_number(value) && value >= min) trunc(value) else value, min, name = name)
}

values_of_run <- function(run) {
  warn_of_run(run)
  run$values
}

# Scripts for Rmpi read these records from the global environment.
publish_record <- function(name, record) {
  global <- globalenv()
  global[[name]] <- record
}

#' Split indices into blocks of nearly equal size
#'
#' This is how [mpi.parLapply()] and its relatives divide their input.
#'
#' @param nx The number of indices. A fraction is dropped.
#' @param ncl The number of blocks. A fraction is dropped.
#' @return A list of `ncl` integer vectors that together run from 1 to `nx`. With fewer indices
#'   than blocks, the last blocks are empty.
#' @name splitIndices
#' @aliases .splitIndices
#' @export
#' @examples
#' .splitIndices(10, 3)
.splitIndices <- function(nx, ncl) {
  nx <- check_count(nx)
  ncl <- check_count(ncl, min = min(nx, 1L))
  blocks <- seq_len(ncl)
  # Adding 1 before rounding sends a half to the odd side, which gives the blocks that Rmpi gives.
  ends <- if (nx < ncl) pmin(blocks, nx) else round(1 + blocks * (as.double(nx) / ncl)) - 1
  starts <- c(0, ends) + 1
  lapply(blocks, function(i) if (starts[[i]] <= ends[[i]]) starts[[i]]:ends[[i]] else integer())
}
