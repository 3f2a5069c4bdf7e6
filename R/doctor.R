#' Find out whether a job will start here
#'
#' Checks the hosts of a host file, of the current Slurm allocation, or this machine, and prints a
#' checklist. It answers within its time limit, whatever hangs.
#'
#' All hosts are first asked at once, through `ssh`, mpirun's launch agent or `srun`. Each must
#' have the same R, rmpipp and MPI as this host, at the same paths, and must be able to write
#' to the working directory. The hosts that pass then get a real launch with one rank each, a slave
#' on each further host, started as [mpi_run()] would, and a message to each and back. The line
#' `large data` names the hosts that forbid the fast way to move data between their processes. That
#' is no failure.
#'
#' If the launch stalls, the checklist names the hosts that never reported, and the launch is tried
#' again without Open MPI's tree launch. If that works, the flags for it are printed.
#'
#' From a shell, `rmpipp doctor --hostfile hosts` does the same and exits with 0 if a job can start.
#' See [mpi_run()] for that command and for the form of host files.
#'
#' @param hostfile The path of a host file, or `NULL` for Slurm's allocation or this host.
#' @param timeout How long all checks together may take: a number of seconds, or a [difftime].
#' @return Invisibly, a list:
#' * `ok`: whether a job can start on all the hosts, given `flags`.
#' * `flags`: the arguments that `mpirun` needs for that, as a character vector.
#' * `checks`: a data frame of `check`, `host` (`NA` for a check of the whole job), `ok` and
#'   `detail`.
#' @seealso `vignette("cluster", package = "rmpipp")`.
#' @export
#' @examples
#' \donttest{
#' result <- mpi_doctor()
#' result$checks
#' }
mpi_doctor <- function(hostfile = NULL, timeout = 120) {
  deadline <- seconds_now() + check_seconds(timeout)
  share <- function(fraction) max(deadline - seconds_now(), 0) * fraction
  listed <- if (!is.null(hostfile)) read_hostfile(check_string(hostfile))
  hosts <- job_hosts(listed, share(0.2))
  cat(sprintf("Checking %s\n", host_list(hosts)))

  mpirun <- tryCatch(find_mpirun(share(0.2)), rmpipp_error = conditionMessage)
  checks <- print_checks(check_mpirun(mpirun))
  flags <- character()
  if (checks$ok) {
    surveyed <- print_checks(survey_hosts(hosts, mpirun, share(0.25)))
    fit <- setdiff(hosts, surveyed$host[!surveyed$ok])
    trials <- if (length(fit) > 0L) try_jobs(fit, mpirun, share)
    checks <- rbind(checks, surveyed, trials$checks)
    flags <- as.character(trials$flags)
  }

  ok <- all(checks$ok | (checks$check == "launch" & length(flags) > 0L))
  cat(if (ok) "A job can start here.\n" else "A job cannot start on these hosts as they are.\n")
  if (length(flags) > 0L) cat("Give mpirun these flags:", flags, fill = TRUE)
  invisible(list(ok = ok, flags = flags, checks = checks))
}

check_rows <- function(check, ok, detail, host = NA_character_) {
  data.frame(check, host, ok, detail, row.names = NULL)
}

print_checks <- function(checks) {
  for (rows in split(checks, factor(checks$check, unique(checks$check)))) {
    failed <- rows[!rows$ok, ]
    lines <- if (nrow(failed) == 0L || anyNA(rows$host)) {
      rows$detail[[1L]]
    } else {
      group_by_text(failed$host, failed$detail)
    }
    lines <- gsub("\n", paste0("\n", strrep(" ", 26L)), paste(lines, collapse = "\n"))
    cat(sprintf("  %-4s  %-16s  %s\n", if (all(rows$ok)) "ok" else "FAIL", rows$check[[1L]], lines))
  }
  checks
}

check_mpirun <- function(mpirun) {
  if (is.character(mpirun)) {
    return(check_rows("mpirun", FALSE, mpirun))
  }
  mpi <- cpp_mpi_library()
  built <- paste(mpi$version, collapse = ".")
  ok <- !can(mpirun, "tell its library's version") || mpirun$version[, 1:2] == built
  problem <- sprintf(
    "%s is of %s %s, but rmpipp was built with %s.\nLoad that one, or install rmpipp again.",
    mpirun$path, mpi$name, format(mpirun$version), built
  )
  check_rows("mpirun", ok, if (ok) mpirun$path else problem)
}

survey_hosts <- function(hosts, mpirun, seconds) {
  paths <- c(
    R = file.path(R.home("bin"), "R"), rmpipp = system.file(package = "rmpipp"),
    mpi = mpirun$path, directory = getwd()
  )
  answers <- ask_hosts(c("localhost", hosts), launch_script("survey.sh", paths), seconds)
  field <- function(name) vapply(answers, function(answer) unname(answer[name]), "")
  problems <- field("problem")[-1L]
  reached <- is.na(problems)
  count <- sprintf("%d of %d", sum(reached), length(hosts))
  reachable <- check_rows("reachable", reached, ifelse(reached, count, problems), hosts)
  if (!any(reached)) {
    return(reachable)
  }

  same <- function(check, name) {
    here <- field(name)[[1L]]
    there <- field(name)[-1L][reached]
    ok <- there %in% here
    detail <- ifelse(ok, there, sprintf("%s, but here %s", there, here))
    detail[!nzchar(there)] <- paste("missing or broken at", paths[[name]])
    check_rows(check, ok & nzchar(there), detail, hosts[reached])
  }
  state <- field("directory")[-1L][reached]
  rbind(
    reachable, same("same R", "R"), same("same rmpipp", "rmpipp"),
    same(paste("same", cpp_mpi_library()$name), "mpi"),
    check_rows("directory", state == "writable", paste(getwd(), "is", state), hosts[reached])
  )
}
