# Turns the helpers of the package's tests to the hosts of tools/test-cluster.

cluster_hosts <- sub(".* ", "", grep(" node", readLines("/etc/hosts"), value = TRUE))

job_environment <- local({
  on_loopback <- job_environment()
  # Each host takes the machine's few cores for its own, so Open MPI would spin on them.
  settings <- c(on_loopback, OMPI_MCA_mpi_yield_when_idle = "1")
  function() settings[!grepl("(_if_include|_IFACE|_DEVICES)$", names(settings))]
})

# `slots` has a count for each host, from the first.
launcher <- function(ranks = 1, slots = 1, exported = NULL) {
  names(slots) <- cluster_hosts[seq_along(slots)]
  mpirun_words(ranks, slots, c(if (ranks > 1) "R_LIBS", exported))
}

example <- function(name) system.file("examples", name, package = "rmpipp", mustWork = TRUE)

expect_pi <- function(lines) {
  estimate <- as.double(sub("pi is about ", "", grep("^pi is about", lines, value = TRUE)))
  expect(isTRUE(abs(estimate - pi) < 0.01), paste(c("No estimate of pi:", lines), collapse = "\n"))
}

# The command lines of the processes on any host that belong to a launch.
launch_processes <- function() {
  commands <- system2("ps", c("-e", "-ww", "-o", "args"), stdout = TRUE)
  grep("[op]rted|hydra_pmi|test-cluster/agent|rmpipp-supervisor", commands, value = TRUE)
}

launch_pids_on <- function(host) {
  holder <- readLines(file.path(dirname(Sys.getenv("TEST_CLUSTER_AGENT")), host, "pid"))
  words <- c("--ns", holder, "--nslist", "net", "[op]rted|hydra_pmi|rmpipp|^R$")
  scan(text = processx::run("pgrep", words, error_on_status = FALSE)$stdout, quiet = TRUE)
}

expect_no_leftovers <- function() {
  wait_until(function() length(launch_processes()) == 0, limit = 10)
  expect_identical(launch_processes(), character())
}

# The command that drops all of a host's traffic, until `test` ends.
cutting_off <- function(host, test = parent.frame()) {
  nft <- c(Sys.getenv("TEST_CLUSTER_AGENT"), "--enter", host, "nft")
  withr::defer(processx::run(nft[[1]], c(nft[-1], "delete table inet cut")), test)
  c(nft, paste(
    "add table inet cut;",
    "add chain inet cut in { type filter hook input priority 0; policy drop; };",
    "add chain inet cut out { type filter hook output priority 0; policy drop; }"
  ))
}
