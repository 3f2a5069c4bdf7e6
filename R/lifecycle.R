.onLoad <- function(libname, pkgname) {
  cpp_load(supervisor_path())
  register_cluster_type()
  announce_classes()
  begin_own_session()
  reg.finalizer(pools, join_before_exit, onexit = TRUE)
}

# Rmpi starts MPI as it loads, and mpi.is.master() can answer without it.
join_before_exit <- function(pools) {
  cpp_join_before_exit(isTRUE(pools$has_asked_role) || isNamespaceLoaded("Rmpi"))
}

# The engine calls this just before it starts MPI. Gives FALSE for plain MPI on communicator 0.
prepare_mpi <- function() {
  refuse_launch(cpp_explain_unconnected())
  option("check")
}

# `lines` say why the job cannot work as it was started, if it cannot.
refuse_launch <- function(lines) {
  if (length(lines) > 0L) abort(lines[[1L]], "rmpipp_spawn_error", lines[-1L])
}

#' Leave MPI
#'
#' `mpi.finalize()` closes any slaves and ends MPI, which cannot start again in this R.
#' `mpi.quit()` then quits R, and `mpi.exit()` detaches the package.
#'
#' Commands that the slaves have been given finish first. That is a wait like any other, so it can
#' end in a [hang error][rmpipp]; the slaves end all the same. In an SPMD job each rank waits here
#' until all ranks have finished.
#'
#' A script need not call any of these: when R ends, rmpipp does the same and keeps R's exit status.
#' If that is not 0, the slaves are stopped at once. On a supervised slave `mpi.finalize()` does
#' nothing, and `mpi.quit()` is a death like any other.
#'
#' @param save A string, as in [quit()].
#' @return `mpi.finalize()` gives `1L`, `mpi.exit()` gives `NULL` invisibly, and `mpi.quit()` does
#'   not return.
#' @examples
#' # In an R of its own, since MPI ends for good.
#' script <- "library(rmpipp); mpi.finalize(); mpi.exit(); rmpipp::mpi.quit()"
#' system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(script)))
#' @export
mpi.quit <- function(save = "no") {
  check_string(save)
  if (!save %in% c("no", "yes", "ask", "default")) refuse("save", '"no", "yes" or "ask"', save)
  follow_master_after_profile()
  cpp_finalize("mpi.quit")
  quit(save = save, runLast = FALSE)
}

#' @rdname mpi.quit
#' @export
mpi.finalize <- function() {
  cpp_finalize("mpi.finalize")
  1L
}

#' @rdname mpi.quit
#' @export
mpi.exit <- function() {
  cpp_finalize("mpi.exit")
  for (package in intersect(c("package:Rmpi", "package:rmpipp"), search())) {
    detach(package, character.only = TRUE, force = TRUE)
  }
  invisible()
}

# Never called: naming the routines here has them registered, for old `.Last` functions.
legacy_routines <- function() {
  .Call("mpi_initialize", PACKAGE = "rmpipp")
  .Call("mpi_finalize", PACKAGE = "rmpipp")
}

#' The room for this job, and this process's part in it
#'
#' `mpi.universe.size()` is the number of slots that the launcher gave the job, the master's
#' included. If the launcher does not tell, as MPICH's does not, it is `MPIEXEC_UNIVERSE_SIZE`, else
#' the tasks of the batch job (Slurm, PBS, LSF or Grid Engine), else the cores.
#'
#' Without a launcher it is the number of cores that this R may use, by its affinity, its
#' control group, Slurm and `R CMD check`, and at least 2, so that `mpi.universe.size() - 1` slaves
#' are always some. It starts MPI only where the environment does not tell.
#'
#' `mpi.is.master()` is `FALSE` in slaves, in other spawned processes, and in the ranks of an SPMD
#' job other than 0.
#'
#' @return An integer, and `TRUE` or `FALSE`.
#' @examples
#' mpi.universe.size()
#' mpi.is.master()
#' @export
mpi.universe.size <- function() {
  facts <- cpp_launch_facts()
  if (!is.na(facts$universe)) {
    facts$universe
  } else if (facts$slave) {
    as.integer(Sys.getenv("RMPIPP_UNIVERSE_SIZE"))
  } else if (is.na(facts$size)) {
    max(2L, allowed_cores())
  } else {
    max(facts$size, cpp_count_slots())
  }
}

#' @rdname mpi.universe.size
#' @export
mpi.is.master <- function() {
  pools$has_asked_role <- TRUE
  facts <- cpp_launch_facts()
  !facts$slave && !facts$spawned && facts$rank %in% c(NA, 0L)
}

# True if neither mpirun nor srun started this R.
is_unlaunched <- function() is.na(cpp_launch_facts()$size)

allowed_cores <- function() {
  is_checked <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  min(cpp_launch_facts()$cpus, if (is_checked) 2L)
}
