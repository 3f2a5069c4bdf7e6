# Runs a short shell script on many hosts at once, the way mpirun would reach them.

max_parallel_hosts <- 200L

in_slurm <- function() nzchar(Sys.getenv("SLURM_JOB_NODELIST"))

this_host <- function() Sys.info()[["nodename"]]

is_this_host <- function(host) {
  own <- c(this_host(), sub("\\..*", "", this_host()), "localhost", "127.0.0.1")
  tolower(sub(".*@", "", host)) %in% tolower(own)
}

# The hosts of a job: those of the host file, else Slurm's allocation, else this one.
job_hosts <- function(hosts, seconds) {
  if (!is.null(hosts)) {
    return(hosts$host)
  }
  if (!in_slurm()) {
    return(this_host())
  }
  nodes <- Sys.getenv("SLURM_JOB_NODELIST")
  listed <- tryCatch(
    run_process("scontrol", c("show", "hostnames", nodes), timeout = seconds)$stdout,
    error = function(error) ""
  )
  if (!nzchar(listed)) {
    abort(sprintf("`scontrol show hostnames` could not list Slurm's nodes, %s.", quoted(nodes)))
  }
  strsplit(listed, "\n", fixed = TRUE)[[1L]]
}

# The command that runs its standard input as a shell script on `host`.
remote_shell <- function(host) {
  if (is_this_host(host)) {
    return("sh")
  }
  if (in_slurm()) {
    return(c("srun", "--overlap", "--mpi=none", "-N1", "-n1", paste0("--nodelist=", host), "sh"))
  }
  agents <- Sys.getenv(cpp_launchers()[[1L]]$agent)
  agent <- sub(":.*", "", c(agents[nzchar(agents)], "ssh")[[1L]])
  agent <- strsplit(trimws(agent), " +")[[1L]]
  c(agent, if (basename(agent[[1L]]) == "ssh") c("-x", "-o", "BatchMode=yes"), host, "sh")
}

# The text of a script in inst/launch, with its arguments and these variables set.
launch_script <- function(name, args = character(), variables = character()) {
  lines <- readLines(system.file("launch", name, package = "rmpipp", mustWork = TRUE))
  preamble <- c(
    sprintf("%s=%s", names(variables), shQuote(variables)),
    paste(c("set --", shQuote(args)), collapse = " ")
  )
  paste(c(preamble, grep("^ *#", lines, value = TRUE, invert = TRUE)), collapse = "\n")
}

# `task` is "look" or "end".
census_script <- function(task, mark) {
  daemons <- unlist(lapply(cpp_launchers(), `[[`, "daemons"))
  launch_script("census.sh", task, c(mark = mark, daemons = paste(daemons, collapse = " ")))
}

# For each host, the "name=value" lines that the script printed as a named vector. Where the script
# did not run to its end, the vector holds only `problem`.
ask_hosts <- function(hosts, script, seconds) {
  deadline <- seconds_now() + seconds
  dir <- tempfile("hosts")
  dir.create(dir)
  input <- file.path(dir, "script")
  outputs <- file.path(dir, seq_along(hosts))
  writeLines(c("{", script, "echo finished=yes", "} </dev/null"), input)
  running <- list()
  on.exit({
    for (process in running) process$kill()
    unlink(dir, recursive = TRUE)
  })

  started <- 0L
  while (seconds_now() < deadline) {
    running <- Filter(function(process) process$is_alive(), running)
    count <- min(length(hosts) - started, max_parallel_hosts - length(running), 20L)
    for (i in started + seq_len(count)) {
      running[[as.character(i)]] <- start_remote_shell(hosts[[i]], input, outputs[[i]])
    }
    started <- started + count
    if (started == length(hosts) && length(running) == 0L) break
    if (count == 0L) Sys.sleep(0.02)
  }
  late <- seq_along(hosts) %in% as.integer(names(running)) | seq_along(hosts) > started
  stats::setNames(Map(read_host_answer, outputs, late, seconds), hosts)
}

start_remote_shell <- function(host, input, output) {
  command <- remote_shell(host)
  if (!nzchar(Sys.which(command[[1L]]))) {
    writeLines(sprintf("there is no %s to reach it with", command[[1L]]), output)
    return(NULL)
  }
  start_process(command, stdin = input, stdout = output, stderr = "2>&1")
}

read_host_answer <- function(output, late, seconds) {
  lines <- if (file.exists(output)) readLines(output, warn = FALSE, skipNul = TRUE)
  lines <- trimws(iconv(lines, "", "UTF-8", sub = "?"))
  if ("finished=yes" %in% lines) {
    lines <- grep("^[A-Za-z]+=", lines, value = TRUE)
    return(stats::setNames(sub("^[^=]*=", "", lines), sub("=.*", "", lines)))
  }
  said <- c("the connection ended without an answer", lines[nzchar(lines)])
  c(problem = if (late) sprintf("no answer in %.2g s", seconds) else said[[length(said)]])
}

start_process <- function(command, ...) {
  with_fresh_seed(processx::process$new(command[[1L]], command[-1L], ...))
}

run_process <- function(...) with_fresh_seed(processx::run(...))

seconds_now <- function() proc.time()[["elapsed"]]

# "node[1-3,7], login": short enough for a thousand hosts, and still complete.
host_list <- function(hosts) {
  digits <- sub("^.*?([0-9]{0,9})$", "\\1", hosts, perl = TRUE)
  stems <- substring(hosts, 1L, nchar(hosts) - nchar(digits))
  family <- ifelse(nzchar(digits), stems, paste0(stems, " "))
  describe <- function(members) {
    if (length(members) < 3L) {
      return(toString(hosts[members]))
    }
    members <- members[order(as.integer(digits[members]))]
    runs <- split(digits[members], cumsum(c(1L, diff(as.integer(digits[members])) != 1L)))
    ranges <- vapply(runs, function(run) paste(unique(run[c(1L, length(run))]), collapse = "-"), "")
    sprintf("%s[%s]", stems[[members[[1L]]]], paste(ranges, collapse = ","))
  }
  toString(vapply(split(seq_along(hosts), factor(family, unique(family))), describe, ""))
}

# One line for each distinct text, with the hosts that share it.
group_by_text <- function(hosts, text) {
  groups <- split(hosts, factor(text, unique(text)))
  sprintf("%s: %s", vapply(groups, host_list, ""), names(groups))
}
