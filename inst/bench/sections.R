# What is measured. A section has a title, rounds of jobs, and a column of ratios.

rows_of <- function(script, ...) data.frame(label = c(...), script = script)

workloads <- rbind(
  rows_of("master.R",
    call = "empty remote call", task = "trivial task, mpi.applyLB()",
    map = "trivial element, mpi_map()", chunk = "trivial element, fixed chunks",
    ship = "ship 2^25 doubles", fetch = "fetch 2^25 doubles", frame = "ship a frame of 1e6 rows",
    lists = "ship 1e5 small lists"
  ),
  rows_of("spmd.R",
    barrier = "barrier", bcast1 = "bcast 1 double", allgather1 = "allgather 1 double",
    echo = "send 1 double and back", sendrecv = "sendrecv 1,000 doubles",
    allreduce1 = "allreduce 1 double", allreduce = "allreduce 2^20 doubles",
    broadcast = "broadcast 2^25 doubles"
  ),
  rows_of("skewed.R",
    shuffled = "random order, balanced", shuffled_chunks = "random order, fixed chunks",
    sorted = "slowest last, balanced", sorted_chunks = "slowest last, fixed chunks"
  ),
  rows_of("large-pool.R",
    start = "start the slaves", first = "2,000 sleeps of 50 ms, first map: share of ideal speed",
    later = "2,000 sleeps of 50 ms, later maps: share of ideal speed", idle = "cores used when idle"
  ),
  rows_of("front-ends.R",
    parallel = "clusterApplyLB() task", foreach = "%dopar% iteration", future = "future"
  ),
  rows_of("bioc.R",
    bplapply = "bplapply(), 2,000 trivial elements", bpmatrix = "bplapply() on a matrix of 64 MiB",
    deseq = "DESeq2 on 5,000 genes"
  ),
  rows_of("checkpoint.R",
    saving = "element of 1 ms", resuming = "a million trivial elements, all saved if on"
  ),
  rows_of(NA, memory = "master's peak memory")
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

# A job for rmpipp and for each of `peers`. Only the packages for MPI run under mpirun.
contest <- function(script, peers, ..., ranks = NULL) {
  lapply(c("rmpipp", peers), function(contender) {
    package <- switch(contender,
      sockets = "parallel",
      `blocking Rmpi` = "Rmpi",
      contender
    )
    if (!package %in% c("rmpipp", "Rmpi", "pbdMPI")) ranks <- 0
    job(script, contender, ..., ranks = ranks, needs = package)
  })
}

pool_peers <- c("Rmpi", "sockets", "mirai")
spmd_peers <- c("Rmpi", "pbdMPI")

least_of <- function(times, columns) {
  apply(times[, colnames(times) %in% columns, drop = FALSE], 1, function(row) {
    if (all(is.na(row))) NA else min(row, na.rm = TRUE)
  })
}

# Above 1, rmpipp is ahead of every other package. More is better in the rows of shares alone.
lead_over_peers <- function(values) {
  is_share <- rownames(values) %in% c("first", "later")
  values[is_share, ] <- 1 / values[is_share, ]
  least_of(values, setdiff(colnames(values), c("rmpipp", "C"))) / least_of(values, "rmpipp")
}

peer_section <- function(title, rounds, ..., ratio_name = "times faster") {
  list(
    title = title, rounds = rounds, jobs = c(...), ratio_name = ratio_name, ratio = lead_over_peers
  )
}

scaled_jobs <- function(label, scale) {
  sized <- c("task", "map", "ship", "fetch", "frame", "lists")
  list(
    job("master.R", label = label, scale = scale, workloads = sized, memory = "yes"),
    job("spmd.R", label = label, scale = scale, workloads = c("allreduce", "broadcast"))
  )
}

on_over_off <- function(times) least_of(times, "on") / least_of(times, "off")

# Two runs of one job differ by far more than these costs, so the quickest of many rounds counts.
cost_section <- function(title, off = NULL, on = NULL) {
  call_job <- function(label, env) job("master.R", label = label, workloads = "call", env = env)
  list(
    title = title, rounds = 8, summarise = min, ratio_name = "on / off",
    jobs = list(call_job("off", off), call_job("on", on)), ratio = on_over_off
  )
}

sections <- list(
  maps = peer_section(
    "Maps of trivial elements on one slave", 3,
    contest(
      "master.R", c("clustermq", "blocking Rmpi", "sockets", "mirai"),
      workloads = c("task", "map", "chunk")
    )
  ),
  skewed = peer_section(
    "Maps with skewed task times on 8 slaves, ideally 1 s", 1,
    contest("skewed.R", c("clustermq", pool_peers), slaves = 8)
  ),
  calls = peer_section(
    "Calls between two processes", 3,
    contest("master.R", c("blocking Rmpi", pool_peers), workloads = "call"),
    contest("spmd.R", spmd_peers, workloads = c(
      "barrier", "bcast1", "allgather1", "echo", "sendrecv", "allreduce1", "allreduce"
    )),
    list(job("floor.c", "C", workloads = c("call", "allreduce1", "allreduce")))
  ),
  transfers = peer_section(
    "Large objects between two processes", 1,
    contest("master.R", pool_peers, workloads = c("ship", "fetch", "frame", "lists")),
    contest("spmd.R", spmd_peers, workloads = "broadcast"),
    list(job("floor.c", "C", workloads = c("ship", "broadcast")))
  ),
  ranks = peer_section(
    "Calls among 32 ranks", 2,
    contest(
      "spmd.R", spmd_peers,
      ranks = 32, workloads = c("barrier", "allgather1", "sendrecv", "allreduce1")
    )
  ),
  pool = peer_section(
    "A pool of 64 slaves", 1,
    contest("large-pool.R", c("clustermq", "sockets", "mirai"), slaves = 64),
    # In a map its slaves spin, and so would take minutes on few cores.
    contest("large-pool.R", "Rmpi", slaves = 64, workloads = c("start", "idle"))[-1],
    ratio_name = "times better"
  ),
  frontends = peer_section("parallel, foreach and future", 3, list(
    job("front-ends.R", needs = c("foreach", "future")),
    job("front-ends.R", "usual backend", ranks = 0, needs = c("doParallel", "future"))
  )),
  bioc = peer_section("BiocParallel on two workers", 2, list(
    job("bioc.R", needs = "DESeq2"), job("bioc.R", "SnowParam", ranks = 0, needs = "DESeq2")
  )),
  objects = list(
    title = "Sums of R objects on two ranks", rounds = 3, ratio_name = "object / vector",
    jobs = list(job("objects.R", ranks = 2)),
    ratio = function(times) least_of(times, "mpi_allreduce") / least_of(times, "mpi.allreduce")
  ),
  footprint = list(title = "CPU and memory", rounds = 1, jobs = list(job("footprint.R"))),
  sizes = list(
    title = "Ten times the size", rounds = 1, ratio_name = "growth", only_by_name = TRUE,
    jobs = c(scaled_jobs("usual size", 1), scaled_jobs("ten times", 10)),
    ratio = function(times) {
      # Tasks are timed by the piece.
      pieces <- ifelse(rownames(times) %in% c("task", "map"), 10, 1)
      pieces * least_of(times, "ten times") / least_of(times, "usual size")
    }
  ),
  slaves = list(
    title = "By the number of slaves", rounds = 1,
    jobs = lapply(2^(0:5), function(slaves) {
      job("master.R", label = slaves, slaves = slaves, workloads = c("call", "task", "map", "ship"))
    })
  ),
  detector = cost_section("Cost of the hang detector", off = c(RMPIPP_DETECTOR = "0")),
  checkpoint = list(
    title = "Cost of a checkpoint", rounds = 3, ratio_name = "on / off", ratio = on_over_off,
    jobs = list(job("checkpoint.R", label = "off"), job("checkpoint.R", label = "on"))
  ),
  verdict = list(
    title = "Time to a verdict", rounds = 1,
    jobs = list(job("verdict.R", ranks = 0, of_checkout = TRUE))
  ),
  status = cost_section("Cost of the status file", off = c(RMPIPP_STATUS = "0")),
  profiler = cost_section("Cost of the profiler", on = c(RMPIPP_PROFILE = "profile")),
  auto = list(
    title = "Allreduce algorithms", rounds = 1, ratio_name = "auto / best",
    jobs = list(job("algorithms.R")),
    ratio = function(times) {
      least_of(times, "auto") / least_of(times, setdiff(colnames(times), "auto"))
    }
  )
)

# The sections with two processes. The plot shows them, and "peers" is short for them.
pair_sections <- c("maps", "calls", "transfers")
