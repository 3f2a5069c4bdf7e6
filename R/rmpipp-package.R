#' rmpipp: safe and fast MPI for R
#'
#' rmpipp runs scripts written for Rmpi, and adds three things: objects of any size arrive intact
#' and fast, a job that is stuck says who waits for whom, and a slave that dies is restarted. Begin
#' with `vignette("rmpipp")`, or with [mpi_map()], which is `lapply()` on the cluster.
#'
#' @section Options:
#' Each option has an environment twin in capitals, such as `RMPIPP_TIMEOUT` for `rmpipp.timeout`.
#' The option wins. Slaves get the master's values when they start, and the first six with every
#' command. In place of seconds, an option takes a [difftime] too, such as
#' `as.difftime(2, units = "hours")`.
#'
#' | Option | Default | Meaning |
#' |---|---|---|
#' | `rmpipp.timeout` | `Inf` | Seconds after which any one wait is an error. |
#' | `rmpipp.report_after` | 300 | Seconds after which a wait logs all ranks' states and goes on. |
#' | `rmpipp.silence` | 60 | Seconds that a supervised slave may be stopped or unreachable. |
#' | `rmpipp.grace` | 3 | Seconds that a cancelled slave has to stop before it is replaced. |
#' | `rmpipp.spawn_timeout` | 120 | Seconds that a spawn may go without progress. |
#' | `rmpipp.buffer` | 2^27 (128 MiB) | Bytes that a rank holds of messages not yet asked for. |
#' | `rmpipp.memory` | what the host allows | Bytes for a host's slaves in a map; `Inf` for any. |
#' | `rmpipp.log_dir` | working directory | Gets a folder for each job's slave logs and reports. |
#' | `rmpipp.supervise` | `TRUE` | `FALSE` makes R itself the rank; see [mpi.spawn.Rslaves()]. |
#' | `rmpipp.check` | `TRUE` | `FALSE` puts plain MPI on communicator 0, with no hang detector. |
#' | `rmpipp.allreduce` | `"native"` | The algorithm of [mpi.allreduce()]. |
#' | `rmpipp.checkpoint` | none | The folder where each map and loop saves its results, to resume. |
#' | `rmpipp.profile` | none | A folder to record a profile in; see [mpi_profile()]. |
#'
#' Options are read at each call, except that `rmpipp.check` and `rmpipp.profile` are read when MPI
#' starts, and `rmpipp.supervise` at a spawn. The interval between slow reports doubles each time. A
#' job's folder is named by the scheduler's job id, else by the master's host and pid. If another
#' run has that folder, the time of this run's start and a random suffix are added to the name.
#'
#' @section Other environment variables:
#' | Variable | Meaning |
#' |---|---|
#' | `RMPIPP_MPI_HOME` | At installation: the folder in which MPI is installed. |
#' | `RMPIPP_MPICC` | At installation: the name of MPI's compiler wrapper, such as `cc` on a Cray. |
#' | `RMPIPP_SHARED_MEMORY` | The most bytes of shared memory that a process makes for data. |
#' | `RMPIPP_SHORTCUTS` | `0` makes ranks on one host exchange data as if they were on several. |
#' | `OMP_NUM_THREADS` and its kin | If set, slaves keep it, in place of their share of the cores. |
#' | `SLURM_JOB_ID`, `PBS_JOBID`, `LSB_JOBID`, `JOB_ID` | The first that is set names the job. |
#'
#' Any other variable that begins with `RMPIPP_` is internal.
#'
#' @section Errors:
#' All inherit from `rmpipp_error`. Where ranks are at fault, `$ranks` holds them.
#'
#' | Class | Meaning |
#' |---|---|
#' | `rmpipp_spawn_error` | The slaves could not start. |
#' | `rmpipp_checkpoint_error` | A checkpoint is from other inputs, in use, or none at all. |
#' | `rmpipp_time_limit` | SIGUSR1 or SIGUSR2 has ended a map. `$results` has what was finished. |
#' | `rmpipp_bad_hostfile` | A host file cannot be read, or has a line that makes no sense. |
#' | `rmpipp_unshippable` | A value holds a connection, or an object fails to pack or unpack. |
#' | `rmpipp_slave_error` | An error on a slave has made a wait hopeless. |
#' | `rmpipp_slave_died` | A slave's R has died. `$deaths` says how. |
#' | `rmpipp_hang` | One of the next three, with `$status` and the report's path in `$log`. |
#' | `rmpipp_deadlock` | The wait can never end. `$ranks` are those that it hangs on. |
#' | `rmpipp_mismatch` | The ranks disagree about a collective. `$ranks` are the minority. |
#' | `rmpipp_timeout` | `rmpipp.timeout` or `rmpipp.silence` has passed. |
#'
#' @section Warnings:
#' All inherit from `rmpipp_warning`, which is also the class of the warning about a message that
#' nobody has received. A slave's own warning keeps its class, and gains `$rank`, and in a map
#' `$index`.
#'
#' | Class | Meaning |
#' |---|---|
#' | `rmpipp_slave_warning` | A command or element failed on `$ranks`, or their R was replaced. |
#' | `rmpipp_retry` | The elements `$index` are run again, because of the error `$cause`. |
#' | `rmpipp_stray_pointer` | The external pointer at `$path` will not work where it arrives. |
#' | `rmpipp_checkpoint_warning` | The checkpoint at `$path` is damaged, full or not locked. |
#'
#' @section Limits:
#' Values may be nested 5,000 deep. A pool has at most 100,000 slaves. MPI calls cannot be made in
#' a forked process, such as `parallel::mclapply()` makes, or after [mpi.finalize()].
#'
#' @keywords internal
#' @useDynLib rmpipp, .registration = TRUE
#' @importFrom Rcpp evalCpp
"_PACKAGE"
