# Which mpirun there is, and how to spell things for it.
#
# An `mpirun` is a row of the table in src/mpi/launchers.cpp, with its `path` and `version`. A row
# has only those of these that the launcher knows:
#   programs, banner  its names, and a pattern that finds the version in what --version prints
#   package           Debian's package that has it
#   agent             variables that name its way to other hosts
#   flags             what every call needs
#   hostfile, counts  the flag for a host file, and the formats of slots and max_slots there
#   export            the flag that passes a variable to the ranks; without one, all are passed
#   mark              flags whose value shows in the command line of its daemons
#   own_mark          else the flag there whose value is peculiar to one launch
#   daemons           the names of those processes
#   no_tree, unbound, oversubscribe  flags
#   tolerance         patterns for settings that let a job outlive a rank, and for their variables
#   signals           what it passes on besides SIGTERM; the first lets the ranks begin
#   spawns            where a spawn is better than ranks that stand by
#   can               what can() asks

# The launcher of this MPI; in a Slurm job that has none, srun.
find_mpirun <- function(seconds = 20) {
  rows <- cpp_launchers()[seq_len(1L + in_slurm())]
  strangers <- character()
  for (row in rows) {
    for (path in Filter(nzchar, unname(Sys.which(row$programs)))) {
      script <- sprintf("echo banner=$(%s --version 2>&1 | head -n 2)", shQuote(path))
      banner <- ask_hosts("localhost", paste("set -f;", script), seconds)[[1L]][[1L]]
      found <- regmatches(banner, regexec(row$banner, banner, perl = TRUE))[[1L]]
      if (length(found) > 0L) {
        return(c(row, list(path = path, version = numeric_version(found[[2L]]))))
      }
      strangers[[path]] <- banner
    }
  }
  own <- rows[[1L]]
  advice <- sprintf(
    "Load the module of %s, or install it (Debian and Ubuntu: %s).",
    cpp_mpi_library()$name, own$package
  )
  if (length(strangers) == 0L) {
    abort(sprintf("There is no %s on the PATH.", own$programs[[1L]]), details = advice)
  }
  abort(
    sprintf("%s does not answer as %s does.", names(strangers)[[1L]], own$name),
    details = c(paste(own$programs[[1L]], "--version:", strangers[[1L]]), advice)
  )
}

can <- function(mpirun, what) what %in% mpirun$can

signal_numbers <- function(names) vapply(names, getExportedValue, 0L, ns = "tools")

# Any other signal would end mpirun itself, so the nearest in meaning takes its place.
signal_for <- function(mpirun, signal) {
  passed <- signal_numbers(mpirun$signals)
  if (signal %in% passed) signal else if (is_user_signal(signal)) passed[[1L]] else tools::SIGTERM
}

is_user_signal <- function(signal) signal %in% c(tools::SIGUSR1, tools::SIGUSR2)

# The host table as mpirun needs it, which is NULL if it finds the hosts by itself.
counted_hosts <- function(job) {
  hosts <- job$hosts
  if (can(job$mpirun, "count cores") || (is.null(hosts) && cpp_is_scheduled())) {
    return(hosts)
  }
  if (is.null(hosts)) {
    told <- strtoi(Sys.getenv(job$mpirun$universe[[1L]]), 10L)
    slots <- if (isTRUE(told > 0L)) told else NA
    hosts <- data.frame(host = "localhost", slots = slots, max_slots = NA)
  }
  # The hosts are taken to be like this one.
  hosts$slots[is.na(hosts$slots)] <- max(allowed_cores(), 2L)
  hosts
}

# The call of mpirun, but for its program, and the variables that it needs.
mpirun_call <- function(job, hostfile, mark, exported) {
  mpirun <- job$mpirun
  hosts <- counted_hosts(job)
  words <- c(
    mpirun$path, if (!is_standing_by(job)) c("-n", job$n), mpirun$flags, job$flags,
    if (!is.null(hosts)) c(mpirun$hostfile, write_hostfile(hosts, hostfile, mpirun$counts)),
    if (!is.null(mpirun$mark)) c(mpirun$mark, mark),
    if (!is.null(mpirun$export)) rbind(mpirun$export, exported)
  )
  slots <- if (!can(mpirun, "count cores") && !is.null(hosts)) max(sum(hosts$slots), job$n)
  list(words = words, env = if (!is.null(slots)) stats::setNames(slots, mpirun$universe))
}

# What the command lines of a running launch's daemons have, and no others.
daemons_mark <- function(launch) {
  flag <- launch$job$mpirun$own_mark
  children <- if (!is.null(flag)) quietly(ps::ps_children(launch$process$as_ps_handle()))
  words <- unlist(lapply(children, function(child) quietly(ps::ps_cmdline(child))))
  c(words[which(words %in% flag) + 1L], launch$mark)[[1L]]
}

# Whether the job's other slots get ranks that wait to be slaves, so that no spawn is needed.
is_standing_by <- function(job) isTRUE(job$standby)

prefers_standby <- function(mpirun, hosts) {
  switch(mpirun$spawns,
    always = FALSE,
    never = TRUE,
    "on one host" = length(job_hosts(hosts, 10)) > 1L || is_scheduled_elsewhere(hosts)
  )
}

# Only Slurm's hosts can be listed.
is_scheduled_elsewhere <- function(hosts) is.null(hosts) && !in_slurm() && cpp_is_scheduled()

# What ranks on other hosts need to find the same packages and options as this R.
rank_environment <- function() {
  variables <- unclass(Sys.getenv())
  c(R_LIBS = paste(.libPaths(), collapse = ":"), variables[startsWith(names(variables), "RMPIPP_")])
}

rscript_path <- function() file.path(R.home("bin"), "Rscript")

# Whether the job is meant to go on after a rank has failed.
survives_failures <- function(job) {
  patterns <- job$mpirun$tolerance
  if (is.null(patterns)) {
    return(FALSE)
  }
  variables <- grep(patterns[[2L]], names(Sys.getenv()), value = TRUE)
  any(grepl(patterns[[1L]], c(job$flags, variables)))
}
