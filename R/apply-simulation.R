#' Run a Monte Carlo simulation on the slaves
#'
#' Computes `statistic(rand.gen(n))` many times: in `run` jobs for each slave, of `nsim` times
#' each. Jobs go to whichever slave is free. Call [mpi.setup.rngstream()] first, so that the
#' slaves' random numbers are independent.
#'
#' The global variable `.mpi.parSim` records the slave that did each job. Seed the slaves as before
#' and pass it as `sim.seq` to get the same values. An error ends its job, which becomes a
#' `"try-error"` in the list of jobs, with a warning.
#'
#' @param n The first argument of `rand.gen`, usually a sample size.
#' @param rand.gen A function that draws a sample, or its name.
#' @param rand.arg `NULL`, or a list of further arguments of `rand.gen`.
#' @param statistic A function of a sample, or its name.
#' @param nsim The number of samples in a job. A fraction is dropped.
#' @param run The number of jobs for each slave, from 1 upwards. The total is rounded up.
#' @param slaveinfo `TRUE` to print how many jobs each slave did.
#' @param sim.seq `NULL`, or an integer vector with the slave for each job.
#' @param simplify `TRUE` to join the jobs' values, `FALSE` to keep them apart.
#' @param comm The number of the slaves' communicator.
#' @param ... Further arguments of `statistic`.
#' @return What [replicate()] gives for `slaves * run * nsim` samples: a vector, or a matrix with
#'   a column for each sample. With `simplify = FALSE` or after an error, a list with one such
#'   value for each job.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' mpi.setup.rngstream(1)
#' means <- mpi.parSim(30, rexp, list(rate = 2), mean, nsim = 500, trim = 0.1)
#' quantile(means, c(0.025, 0.975))
#' mpi.close.Rslaves()
#' }
mpi.parSim <- function(n = 100, rand.gen = rnorm, rand.arg = NULL, statistic, nsim = 100, run = 1,
                       slaveinfo = FALSE, sim.seq = NULL, simplify = TRUE, comm = 1, ...) {
  slaves <- pool_size(comm)
  check_whole(check_count(run, min = 1), 1, .Machine$integer.max %/% slaves, "run")
  jobs <- as.integer(ceiling(round(slaves * run, 6L)))
  slaveinfo <- check_flag(slaveinfo)
  simplify <- check_flag(simplify)
  design <- list(
    rand.gen = match.fun(rand.gen), rand.arg = c(list(n), as.list(rand.arg)),
    statistic = match.fun(statistic), args = dots_values(...), nsim = check_count(nsim, min = 1)
  )
  plan <- if (is.null(sim.seq)) {
    balanced_plan(jobs, slaves)
  } else {
    replayed_plan(sim.seq, jobs, slaves, "sim.seq")
  }
  done <- run_job(new_job(simulate_job, list(design)), seq_len(jobs), plan, comm, "mpi.parSim")
  publish_record(".mpi.parSim", assignment_record(done))
  if (slaveinfo) {
    counts <- tabulate(done$ranks, slaves)
    writeLines(sprintf("slave %d did %d of %d jobs", seq_len(slaves), counts, jobs))
  }
  values <- values_of_run(done)
  if (simplify && length(done$failed) == 0L) {
    return(simplify_values(unlist(values, recursive = FALSE), TRUE))
  }
  lapply(values, function(job) if (is_failure(job)) job else simplify_values(job, TRUE))
}

simulate_job <- function(job, design) {
  drawing <- dots_frame(design$rand.arg, globalenv())
  drawing$rand.gen <- design$rand.gen
  measuring <- dots_frame(design$args, globalenv())
  measuring$statistic <- design$statistic
  lapply(seq_len(design$nsim), function(i) {
    measuring$sample <- eval(quote(rand.gen(...)), drawing)
    eval(quote(statistic(sample, ...)), measuring)
  })
}

#' @importFrom stats rnorm
NULL
