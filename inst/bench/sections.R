# What is measured. A section has a title, rounds of jobs, and a column of ratios.

workloads <- data.frame(
  row.names = c(
    "call", "task", "map", "chunk", "ship", "fetch", "frame", "lists", "allreduce1", "allreduce",
    "broadcast", "echo", "parallel", "foreach", "future", "memory"
  ),
  label = c(
    "empty remote call", "trivial task, mpi.applyLB()", "trivial element, mpi_map()",
    "trivial element, fixed chunks", "ship 2^25 doubles", "fetch 2^25 doubles",
    "ship a frame of 1e6 rows", "ship 1e5 small lists", "allreduce 1 double",
    "allreduce 2^20 doubles", "broadcast 2^25 doubles", "send 1 double and back",
    "clusterApplyLB() task", "%dopar% iteration", "future", "master's peak memory"
  ),
  script = rep(c("master.R", "spmd.R", "front-ends.R", NA), c(8, 4, 3, 1))
)

# `...` are the script's settings. A job is left out if a package that it `needs` is missing,
# or if it is `of_checkout` and this is an installed copy.
job <- function(script, contender = "rmpipp", label = contender, ..., ranks = NULL, env = NULL,
                needs = NULL, of_checkout = FALSE) {
  if (is.null(ranks)) ranks <- if (script %in% c("spmd.R", "algorithms.R", "floor.c")) 2 else 1
  settings <- list(contender = contender, label = label, ...)
  if (is.null(settings$workloads)) {
    settings$workloads <- rownames(workloads)[workloads$script %in% script]
  }
  list(
    script = script, settings = settings, ranks = ranks, env = env, needs = needs,
    of_checkout = of_checkout
  )
}

peer <- function(script, package) job(script, package, needs = package)

least_of <- function(times, columns) {
  apply(times[, colnames(times) %in% columns, drop = FALSE], 1, function(row) {
    if (all(is.na(row))) NA else min(row, na.rm = TRUE)
  })
}

scaled_jobs <- function(label, scale) {
  sized <- c("task", "map", "ship", "fetch", "frame", "lists")
  list(
    job("master.R", label = label, scale = scale, workloads = sized, memory = "yes"),
    job("spmd.R", label = label, scale = scale, workloads = c("allreduce", "broadcast"))
  )
}

# Two runs of one job differ by far more than these costs, so the quickest of many rounds counts.
cost_section <- function(title, off = NULL, on = NULL) {
  call_job <- function(label, env) job("master.R", label = label, workloads = "call", env = env)
  list(
    title = title, rounds = 20, summarise = min, ratio_name = "on / off",
    jobs = list(call_job("off", off), call_job("on", on)),
    ratio = function(times) least_of(times, "on") / least_of(times, "off")
  )
}

sections <- list(
  peers = list(
    title = "Against other packages", rounds = 3, ratio_name = "times faster",
    jobs = list(
      job("master.R"), peer("master.R", "Rmpi"), job("master.R", "sockets", ranks = 0),
      job("master.R", "mirai", ranks = 0, needs = "mirai"),
      job("spmd.R"), peer("spmd.R", "Rmpi"), peer("spmd.R", "pbdMPI"),
      job("floor.c", "C", workloads = c("call", "ship", "allreduce1", "allreduce", "broadcast"))
    ),
    ratio = function(times) {
      least_of(times, c("Rmpi", "sockets", "mirai", "pbdMPI")) / least_of(times, "rmpipp")
    }
  ),
  frontends = list(
    title = "parallel, foreach and future", rounds = 3, ratio_name = "times faster",
    jobs = list(
      job("front-ends.R", needs = c("foreach", "future")),
      job("front-ends.R", "usual backend", ranks = 0, needs = c("doParallel", "future"))
    ),
    ratio = function(times) least_of(times, "usual backend") / least_of(times, "rmpipp")
  ),
  footprint = list(title = "CPU and memory", rounds = 1, jobs = list(job("footprint.R"))),
  sizes = list(
    title = "Ten times the size", rounds = 1, ratio_name = "growth",
    jobs = c(scaled_jobs("as above", 1), scaled_jobs("ten times", 10)),
    ratio = function(times) {
      # Tasks are timed by the piece.
      pieces <- ifelse(rownames(times) %in% c("task", "map"), 10, 1)
      pieces * least_of(times, "ten times") / least_of(times, "as above")
    }
  ),
  slaves = list(
    title = "By the number of slaves", rounds = 1,
    jobs = lapply(2^(0:5), function(slaves) {
      job("master.R", label = slaves, slaves = slaves, workloads = c("call", "task", "map", "ship"))
    })
  ),
  detector = cost_section("Cost of the hang detector", off = c(RMPIPP_DETECTOR = "0")),
  verdict = list(
    title = "Time to a verdict", rounds = 1,
    jobs = list(job("verdict.R", ranks = 0, of_checkout = TRUE))
  ),
  profiler = cost_section("Cost of the profiler", on = c(RMPIPP_PROFILE = "profile")),
  auto = list(
    title = "Allreduce algorithms", rounds = 1, ratio_name = "auto / best",
    jobs = list(job("algorithms.R")),
    ratio = function(times) {
      least_of(times, "auto") / least_of(times, setdiff(colnames(times), "auto"))
    }
  )
)
