# What every job shares. Its arguments are name=value pairs, and it prints one line a figure.

setting <- function(name, default = NULL) {
  given <- grep(paste0("^", name, "="), commandArgs(TRUE), value = TRUE)
  if (length(given) > 0) strsplit(sub("^[^=]*=", "", given), ",")[[1]] else default
}

scale <- as.double(setting("scale", 1))
scaled <- function(count) ceiling(count * scale)

report <- function(workload, value, unit = "s", contender = setting("label", "rmpipp")) {
  cat(sprintf("FIGURE\t%s\t%s\t%.9g\t%s\n", workload, contender, value, unit), sep = "")
}

now <- function() unclass(Sys.time())

equals <- function(wanted) function(got) identical(got, wanted)

# The seconds of one call of `run`, for what takes long or happens only once.
time_once <- function(run, check) {
  started <- now()
  result <- run()
  took <- now() - started
  if (!isTRUE(check(result))) stop("The result is wrong.")
  took
}

# The median seconds of one call of `run`, which is warmed up first. `check` sees every sample's
# last result. Neither it nor `prepare` is timed. `agree` makes all ranks see the same time.
measure <- function(run, check, prepare = function() NULL, agree = identity) {
  budget <- 0.5 * min(1, scale)
  sample_of <- function(calls) {
    prepare()
    started <- now()
    for (i in seq_len(calls)) result <- run()
    took <- agree(now() - started) / calls
    if (!isTRUE(check(result))) stop("The result is wrong.")
    took
  }
  # A virtual machine's first touch of memory is many times slower than any later one, and it takes
  # a few calls until all that they need has been touched.
  estimate <- sample_of(1)
  for (again in seq_len(if (estimate < 2) 3 else 1)) estimate <- min(estimate, sample_of(1))
  if (estimate < 1e-3) estimate <- sample_of(100)
  calls <- ceiling(0.02 / estimate)
  samples <- max(if (estimate < 1) 3 else 1, min(15, floor(budget / (calls * estimate))))
  stats::median(replicate(samples, sample_of(calls)))
}

# Measures those of `workloads` that were asked for. Each gives the seconds of one operation.
measure_all <- function(workloads, tell = TRUE) {
  for (name in intersect(setting("workloads"), names(workloads))) {
    seconds <- workloads[[name]]()
    if (tell) report(name, seconds)
  }
}

# A field of a file in /proc that is given in kB, in MiB.
proc_mib <- function(path, field) {
  line <- grep(paste0("^", field, ":"), readLines(path), value = TRUE)
  as.double(gsub("[^0-9]", "", line)) / 1024
}
