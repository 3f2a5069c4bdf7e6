#' Give the slaves variables
#'
#' These assign the master's objects on every slave, under the same names.
#' `mpi.bcast.Rfun2slave()` ships all functions in the master's global environment.
#' `mpi.bcast.data2slave()` is `mpi.bcast.Robj2slave()` by another name.
#'
#' An object of any type and size arrives `identical()`. It crosses to each host once, and the
#' slaves there share its large vectors until one of them changes its own. A slave's supervisor
#' keeps it for a restart, until the name is shipped again or removed on the slave. These calls do
#' not wait for a slave that is busy: it gets the object before its next command. They do wait if
#' that slave has other commands queued, and the object would take them past `rmpipp.buffer` bytes.
#'
#' A connection among the values is an `rmpipp_unshippable` error, raised before any slave is
#' changed. A connection that a function has captured gives a warning, since it will not work on
#' the slaves. So does an external pointer, unless [mpi_register_class()] covers it.
#'
#' @param obj A variable, unquoted. Other code, such as `settings$rate`, gives a warning: the slaves
#'   get a variable whose name is that code.
#' @param comm A whole number: the communicator.
#' @param all `TRUE` to ship every variable of the master's global environment instead.
#' @param buffunit Accepted for Rmpi's sake, and without effect.
#' @return `NULL`, invisibly.
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.bcast.Robj2slave(cars)
#' mpi.remote.exec(nrow(cars))
#' mpi.bcast.data2slave(volcano)
#' summit <- function() max(volcano)
#' mpi.bcast.Rfun2slave()
#' mpi.close.Rslaves()
#' }
#' @export
mpi.bcast.Robj2slave <- function(obj, comm = 1, all = FALSE) {
  if (check_flag(all)) {
    return(ship_all(comm, global_values(), "mpi.bcast.Robj2slave"))
  }
  if (missing(obj)) abort("`obj` is missing: name the variable to ship, or use `all = TRUE`.")
  obj # An error in it is this call's.
  pool_ship(comm, name_to_ship(substitute(obj)), obj, "mpi.bcast.Robj2slave")
}

#' @rdname mpi.bcast.Robj2slave
#' @export
mpi.bcast.Rfun2slave <- function(comm = 1) {
  ship_all(comm, Filter(is.function, global_values()), "mpi.bcast.Rfun2slave")
}

#' @rdname mpi.bcast.Robj2slave
#' @export
mpi.bcast.data2slave <- function(obj, comm = 1, buffunit = 100) {
  if (missing(obj)) abort("`obj` is missing: name the variable to ship.")
  obj # An error in it is this call's.
  pool_ship(comm, name_to_ship(substitute(obj)), obj, "mpi.bcast.data2slave")
}

global_values <- function() mget(ls(globalenv()), globalenv())

name_to_ship <- function(code) {
  if (is.symbol(code)) {
    return(as.character(code))
  }
  if (!is.call(code)) {
    abort("`obj` must be a variable, to give the slaves its name. Assign the value first.")
  }
  name <- one_line(code, width = 500L)
  warn(
    sprintf("`%s` is no variable, so the slaves get one with that very name.", one_line(code)),
    details = sprintf("Assign it first, as in `value <- %s`, and ship `value`.", one_line(code))
  )
  name
}
