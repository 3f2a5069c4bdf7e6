#' Read the profile of a whole job
#'
#' Set the environment variable `RMPIPP_PROFILE` (or the option `rmpipp.profile`, before the first
#' MPI call) to a folder, and every rank of an rmpipp job records there where its time goes, with no
#' change to the script. `mpi_run(..., profile = dir)` does the same for any program that uses Open
#' MPI from C or C++, which includes scripts for other R packages. `mpi_read_profile()` reads the
#' folder.
#'
#' A rank is recorded from the start of MPI to its end. Its file is brought up to date every second,
#' so the profile of a job that still runs, or was killed, can be read too. On several hosts the
#' folder must be on a shared file system, or its files must be copied into one folder afterwards.
#' If the folder holds several runs, the one that started last is read. Of several copies of one
#' process's file, the one that reaches furthest is read.
#'
#' A file that is cut off or damaged is read as far as it is sound, with a warning. A `.rmpipp` file
#' that is no profile, is in a later version of the format, or is above 256 MiB is an error.
#'
#' @section File format:
#' Each process writes a text file, `rank-<rank>-<time>.rmpipp`. A line is a keyword and fields,
#' with tabs between them. Times are nanoseconds since the process began to record. In text, `%` and
#' all bytes but printable ASCII are written as `%XX`. Version 2 has these lines:
#'
#' | Keyword | Fields |
#' |---|---|
#' | `rmpipp-profile` | the version |
#' | `process` | rank, role, host, pid, start in nanoseconds since 1970, name of the run |
#' | `site` | id, call, place |
#' | `meeting` | key, a time before it and one after it; ranks that share a key align their clocks |
#' | `event` | site, 1 if serializing, 1 if it starts a call, start, duration, waiting, bytes |
#' | `work` | first element, number of elements or 0 for loading packages, start, duration |
#' | `total` | site, count, bytes, serializing, transferring, waiting, largest payload, its name |
#' | `sent` | first rank, number of ranks, bytes to each; several ranks exclude the sender |
#' | `stopped` | when the timeline was full |
#' | `end` | elapsed time, 1 if the process finished |
#'
#' The lines `rmpipp-profile` and `process` come first, then `site`, `meeting`, `event` and `work`
#' in any order, and then the others. `event` and `total` give a site by its id. The role is
#' `slave`, `rank` for other R processes, or `program` under the PMPI library. A place is
#' `file:line`, an address such as `/path/program+0x12ab`, or empty. Version 1 is the same without
#' `work`. Later versions of rmpipp will read both.
#'
#' @param dir A string: the folder, or one file in it.
#' @return An [rmpipp_profile].
#' @seealso [mpi_profile()] for one block of code, and `vignette("profiling", package = "rmpipp")`.
#' @examples
#' # Recorded by: RMPIPP_PROFILE=profile mpirun -n 1 Rscript uneven-bootstrap.R
#' profile <- mpi_read_profile(system.file("extdata", "profile-v1", package = "rmpipp"))
#' profile
#' profile$ranks
#' @export
mpi_read_profile <- function(dir) {
  dir <- path.expand(check_string(dir))
  cpp_profile_flush()
  files <- profile_files(dir)
  records <- lapply(files, read_profile_file)
  cut_off <- files[!vapply(records, function(record) isTRUE(record$whole), NA)]
  records <- Filter(Negate(is.null), records)
  if (length(records) == 0L) {
    abort(sprintf("'%s' is cut off before its first record. Run the job again.", files[[1L]]))
  }
  if (length(cut_off) > 0L) {
    warn(
      "These files are cut off or damaged, so the profile has only a part of their figures:",
      details = c(utils::head(cut_off, 5L), if (length(cut_off) > 5L) "and others")
    )
  }
  records <- latest_run(without_copies(records), dir)
  if (dir.exists(dir)) warn_of_missing_rank(records, dir)
  new_profile(records)
}

profile_files <- function(dir) {
  if (!file.exists(dir)) {
    abort(sprintf("'%s' does not exist. Name the folder that RMPIPP_PROFILE named.", dir))
  }
  files <- if (dir.exists(dir)) list.files(dir, "[.]rmpipp$", full.names = TRUE) else dir
  if (length(files) == 0L) {
    abort(
      sprintf("'%s' holds no profile: none of its files ends in .rmpipp.", dir),
      details = "A job writes one if it starts MPI while RMPIPP_PROFILE names the folder."
    )
  }
  files
}

# A copy that was taken while the job ran has less in it.
without_copies <- function(records) {
  best_first <- order(-vapply(records, function(record) record$end$at, 0))
  processes <- lapply(records[best_first], function(record) as.list(record$process))
  records[sort(best_first[!duplicated(processes)])]
}

# Each rank 0 stands for a run. Another process belongs to the run that it names, and if that is
# none or several, to the one that is nearest in time.
latest_run <- function(records, dir) {
  rank <- vapply(records, function(record) record$process$rank, 0)
  start <- vapply(records, function(record) record$process$started, 0)
  end <- start + vapply(records, function(record) record$end$at, 0)
  name <- vapply(records, function(record) record$process$run, "")
  runs <- which(rank == 0)
  if (length(runs) < 2L) {
    return(records)
  }
  runs <- runs[order(-start[runs])]
  nearest <- vapply(seq_along(records), function(i) {
    distance <- pmax(start[runs] - start[[i]], start[[i]] - end[runs], 0)
    order(name[runs] != name[[i]], runs != i, distance)[[1L]]
  }, 0L)
  message(sprintf("'%s' holds %d runs. This is the latest.", dir, length(runs)))
  records[nearest == 1L]
}

warn_of_missing_rank <- function(records, dir) {
  ranks <- vapply(records, function(record) record$process$rank, 0)
  addressed <- unlist(lapply(records, function(record) record$sent$first + record$sent$ranks - 1))
  first_missing <- min(setdiff(0:length(ranks), ranks))
  if (first_missing <= max(ranks, addressed)) {
    warn(
      sprintf("'%s' has no file for rank %d.", dir, first_missing),
      details = "If the hosts do not share that folder, copy their files into it."
    )
  }
}
