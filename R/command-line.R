# The command exec/rmpipp.

command_usage <- "Usage: rmpipp run [OPTION...] [--] SCRIPT [ARGUMENT...]
       rmpipp doctor [--hostfile FILE] [--timeout SECONDS]
       rmpipp status [--stacks] [--json] [FOLDER]
       rmpipp top [--stacks] [FOLDER]

run starts a script or program through mpirun, guards the launch, and exits with the script's
status. doctor checks whether a job will start here, and exits with 0 if so. In R, see ?mpi_run
and ?mpi_doctor.

  -n RANKS           how many ranks run the script (default 1)
  --hostfile FILE    the hosts (default: the scheduler's allocation, or this host)
  --timeout SECONDS  the time for the launch, or for all of doctor's checks (default 120)
  --profile FOLDER   record the job's MPI calls there
  --restarts N       start again, up to N times, after losing a host, supervisor or master
  --spawn yes|no     no starts the slaves with the master (default: where a spawn may fail)
  --mpirun WORD      one more argument for mpirun; may be repeated

status shows what a job is doing, and top keeps that up to date until Ctrl-C. FOLDER is the job's,
or one with jobs' folders in it, of which the newest is taken (default: RMPIPP_LOG_DIR, or here).

  --stacks           add the ranks' R stacks
  --json             give the data as JSON

If rmpipp itself fails, the status is 125.
"

command_options <- list(
  run = c("-n", "--hostfile", "--timeout", "--profile", "--restarts", "--spawn", "--mpirun"),
  doctor = c("--hostfile", "--timeout"),
  status = c("--stacks", "--json"),
  top = "--stacks"
)

# The arguments come in the environment, because R would take some, such as -e and -g, for its own.
command_main <- function() {
  names <- sprintf("RMPIPP_WORD_%d", seq_len(as.integer(Sys.getenv("RMPIPP_WORDS"))))
  words <- vapply(names, Sys.getenv, "", USE.NAMES = FALSE)
  Sys.unsetenv(c(names, "RMPIPP_WORDS"))
  status <- tryCatch(run_command_line(words), error = function(error) {
    message("rmpipp: ", conditionMessage(error))
    125L
  })
  quit(save = "no", status = status)
}

run_command_line <- function(words) {
  if (any(utils::head(words, 2L) %in% c("-h", "--help"))) {
    cat(command_usage)
    return(0L)
  }
  if (!words[1L] %in% names(command_options)) refuse_command("say run, doctor, status or top")
  if (words[[1L]] %in% c("status", "top")) {
    return(run_viewer(words[[1L]], words[-1L]))
  }
  parsed <- parse_command(words[-1L], command_options[[words[[1L]]]])
  rest <- parsed$rest
  if (words[[1L]] == "doctor") {
    if (length(rest) > 0L) refuse_command(sprintf("doctor does not take %s", quoted(rest[[1L]])))
    return(if (do.call(mpi_doctor, parsed$options)$ok) 0L else 1L)
  }
  if (length(rest) == 0L) refuse_command("say which script to run")
  defaults <- list(script = rest[[1L]], args = rest[-1L], n = 1, hostfile = NULL, timeout = 120)
  do.call(mpi_run, c(utils::modifyList(defaults, parsed$options), list(parsed$flags)))
}

run_viewer <- function(command, words) {
  is_option <- startsWith(words, "-")
  unknown <- setdiff(words[is_option], command_options[[command]])
  if (length(unknown) > 0L) refuse_command(sprintf("there is no option %s", quoted(unknown[[1L]])))
  if (sum(!is_option) > 1L) refuse_command(sprintf("%s takes one folder", command))
  folder <- if (!all(is_option)) words[!is_option]
  stacks <- "--stacks" %in% words
  json <- "--json" %in% words
  if (command == "top") show_top(folder, stacks) else show_status(folder, stacks, json)
}

# Options end at the first other word, so that the script's own are left alone.
parse_command <- function(words, known) {
  options <- list()
  flags <- character()
  while (length(words) > 0L && startsWith(words[[1L]], "-") && words[[1L]] != "--") {
    if (grepl("^--[a-z]+=", words[[1L]])) {
      words <- c(sub("=.*", "", words[[1L]]), sub("^[^=]*=", "", words[[1L]]), words[-1L])
    }
    option <- words[[1L]]
    if (!option %in% known) refuse_command(sprintf("there is no option %s", quoted(option)))
    if (length(words) < 2L) refuse_command(sprintf("%s needs a value", option))
    if (option == "--mpirun") {
      flags <- c(flags, words[[2L]])
    } else {
      options[[sub("^-+", "", option)]] <- option_value(option, words[[2L]])
    }
    words <- words[-(1:2)]
  }
  list(options = options, flags = flags, rest = if (words[1L] %in% "--") words[-1L] else words)
}

option_value <- function(option, word) {
  if (option %in% c("-n", "--timeout", "--restarts")) {
    word <- utils::type.convert(word, as.is = TRUE)
  }
  if (option == "--spawn") {
    if (!word %in% c("yes", "no")) refuse_command("--spawn takes yes or no")
    word <- word == "yes"
  }
  word
}

refuse_command <- function(problem) abort(paste0(problem, ". See rmpipp --help."))
