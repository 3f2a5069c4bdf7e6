agent <- Sys.getenv("TEST_CLUSTER_AGENT")

test_that("the pi example runs with the master and the slaves on separate hosts", {
  job <- finish_job(start_command(c(launcher(1, c(1, 2, 2, 2)), example("master.R"))))
  expect_exit(job, 0)
  expect_pi(job$output)
  expect_match(job$output, "^master.*node1", all = FALSE)
  slaves <- grep("^slave[0-9]", job$output, value = TRUE)
  expect_identical(sub(".*(node[0-9]).*", "\\1", slaves), rep(paste0("node", 2:4), each = 2))
  expect_no_leftovers()
})

test_that("slaves that stand by are where spawned ones would be, and the script runs once", {
  dir <- dir_with(hosts = paste0(cluster_hosts, ":", c(1, 2, 2, 2)), script.R = script({
    cat("once\n")
    mpi.spawn.Rslaves(nslaves = 5, quiet = TRUE)
    cat(mpi_status()$host, mpi.comm.size(0), mpi.universe.size(), fill = TRUE)
  }))
  # Only Open MPI 4 spawns unless it is told not to.
  words <- c("run", "--hostfile", "hosts", if (open_mpi_major == 4) c("--spawn", "no"), "script.R")
  job <- run_rmpipp(words, dir)
  expect_exit(job, 0)
  expect_identical(job$output, c("once", "node2 node2 node3 node3 node4 1 7"))
  expect_no_leftovers()
})

test_that("slaves go to the hosts that are named, in equal shares, and never beyond the slots", {
  # MPICH places a surplus reliably, so there it is allowed.
  expect_in_job(slots = rep(4, 4), data = list(is_open_mpi = is_open_mpi), {
    if (is_open_mpi) {
      refusal <- raised(mpi.spawn.Rslaves(nslaves = 16), "rmpipp_spawn_error")
      expect_says(refusal, "too few slots for 16 slaves", "15 are free", "--ntasks")
    }
    mpi.spawn.Rslaves(nslaves = 4, hosts = c("node2", "node4"), quiet = TRUE)
    expect_identical(sort(mpi_status()$host), rep(c("node2", "node4"), each = 2))
  })
})

test_that("a list of hosts may be longer than an info value, and each host gets its count", {
  # Open MPI leaves the domain out when it looks for a host.
  hosts <- paste0("node", c(4, 2, 3), strrep(".a-long-domain", 8 * is_open_mpi), ":", c(3, 1, 2))
  expect_in_job(slots = rep(4, 4), data = list(hosts = hosts), {
    for (supervise in c(TRUE, FALSE)) {
      options(rmpipp.supervise = supervise)
      mpi.spawn.Rslaves(nslaves = 6, hosts = hosts, quiet = TRUE)
      expect_identical(mpi_status()$host, paste0("node", c(4, 4, 4, 2, 3, 3)))
      expect_slaves_answer()
      mpi.close.Rslaves()
    }
  })
})

test_that("a host that is not the job's is an error, and the job ends", {
  job <- run_script(slots = c(2, 2), script({
    try(mpi.spawn.Rslaves(nslaves = 2, hosts = c("node2", "node99")))
    mpi.quit()
  }))
  # Open MPI 5 ends the job itself.
  said <- if (open_mpi_major >= 5) "already filled" else "node99) must be a host"
  expect_prints(job, if (is_open_mpi) said else "node99, which cannot be found")
  expect_no_leftovers()
})

test_that("a larger pool takes the slots of a closed one, on the same hosts", {
  expect_in_job(slots = c(1, 2, 2, 2), data = list(is_open_mpi = is_open_mpi), {
    for (count in c(3, 6)) {
      mpi.spawn.Rslaves(nslaves = count, quiet = TRUE)
      expect_slaves_answer()
      # With MPICH the closed pool has to stay, and the new one goes on where that has ended.
      in_order <- rep(paste0("node", 2:4), each = 2)[seq_len(count)]
      if (is_open_mpi || count == 3) expect_identical(mpi_status()$host, in_order)
      mpi.close.Rslaves()
    }
  })
  expect_no_leftovers()
})

test_that("MPICH says at once that it cannot spawn after direct slaves on other hosts", {
  skip_if(is_open_mpi, "Open MPI can")
  expect_in_job(slaves = 2, mode = "direct", slots = c(1, 1, 1), {
    mpi.close.Rslaves()
    expect_says(raised(mpi.spawn.Rslaves(), "rmpipp_spawn_error"), "cannot spawn again")
  })
})

test_that("a spawn that is stuck on one host ends, and the others say that they have started", {
  dir <- dir_with(hosts = paste0(cluster_hosts, ":1"), script.R = script({
    options(rmpipp.spawn_timeout = 8)
    mpi.spawn.Rslaves(nslaves = 3)
  }))
  # On node3 alone, the supervisor is a program that never starts MPI.
  supervisor <- rmpipp:::supervisor_path()
  stuck <- file.path(dir_with(stuck = c("#!/bin/sh", "exec sleep 100")), "stuck")
  processx::run(agent, c("--enter", "node3", "mount", "--bind", stuck, supervisor))
  withr::defer(processx::run(agent, c("--enter", "node3", "umount", "--lazy", supervisor)))
  job <- run_rmpipp(c("run", "--hostfile", "hosts", "--spawn", "yes", "script.R"), dir)
  expect_gt(job$status, 0)
  expect_prints(job, paste("has waited 8 s for", mpi_name, "to start 3 processes"))
  started <- sub("rmpipp: (.*) has started.*", "\\1", grep("started its", job$output, value = TRUE))
  expect_setequal(started, c("node2", "node4"))
})

test_that("every allreduce algorithm is right on 16 ranks, 4 a host", {
  expect_in_job(ranks = 16, slots = rep(4, 4), limit = 180, {
    rank <- mpi.comm.rank(0)
    expect_identical(mpi.get.processor.name(), paste0("node", rank %/% 4 + 1))
    for (algorithm in c(
      "native", "reduce_bcast", "recursive_doubling", "ring", "rabenseifner", "two_level", "auto"
    )) {
      total <- mpi.allreduce(16 * rank + 0:15, 2, "sum", comm = 0, algorithm = algorithm)
      expect_identical(total, 1920 + 16 * 0:15)
      long <- mpi.allreduce(rank + seq_len(50001), 1, "sum", comm = 0, algorithm = algorithm)
      expect_true(identical(long, 120L + 16L * seq_len(50001)))
    }
  })
})

test_that("a slave that is killed on another host is named, and comes back with its data", {
  expect_in_job(slaves = 3, slots = rep(1, 4), {
    kept <- runif(1e5)
    mpi.bcast.Robj2slave(kept)
    death <- raised(
      mpi.remote.exec(if (mpi.comm.rank() == 2) tools::pskill(Sys.getpid(), tools::SIGKILL)),
      "rmpipp_slave_died"
    )
    expect_identical(death$ranks, 2L)
    expect_says(death, "node3", "SIGKILL")
    expect_identical(on_slaves(kept), rep(list(kept), 3))
    expect_identical(mpi_status()$restarts, c(0L, 1L, 0L))
  })
  expect_no_leftovers()
})

test_that("a cut link is reported with its host, and the job ends", {
  cut <- cutting_off("node3")
  dir <- dir_with(hosts = paste0(cluster_hosts, ":1"), script.R = c(
    "library(rmpipp)", "options(rmpipp.silence = 3)", "mpi.spawn.Rslaves(nslaves = 3)",
    deparse(call("system2", cut[[1]], shQuote(cut[-1]))), "mpi.remote.exec(1)"
  ))
  job <- start_rmpipp(c("run", "--hostfile", "hosts", "script.R"), dir)
  job$process$wait(120000)
  # Nothing can tell the cut host that the job is over.
  tools::pskill(launch_pids_on("node3"), tools::SIGKILL)
  job <- finish_job(job, limit = 1)
  expect_exit(job, 1)
  expect_prints(job, "slave 2 has been silent for 3 s", "Slave 2 (on node3")
  expect_no_leftovers()
  expect_length(Sys.glob(file.path(dir, "rmpipp-*", "hang-*.log")), 1)
})

test_that("a slave behind a slow link is not called silent", {
  on_link <- c("--enter", "node1", "tc", "qdisc")
  limit <- c("dev", "eth0", "root", "tbf", "rate", "16mbit", "burst", "32kb", "latency", "400ms")
  processx::run(agent, c(on_link, "add", limit))
  withr::defer(processx::run(agent, c(on_link, "del", "dev", "eth0", "root")))
  job <- expect_in_job(slaves = 1, slots = c(1, 1), env = c(RMPIPP_SILENCE = "3"), {
    options(warn = 2)
    big <- runif(1.5e6)
    seconds <- system.time({
      mpi.bcast.Robj2slave(big)
      expect_identical(on_slaves(sum(big)), list(sum(big)))
    })
    # Else the link is not slow enough to show anything.
    expect_gt(seconds[["elapsed"]], 5)
  })
  expect_no_match(c("", job$output), "silent")
  expect_length(Sys.glob(file.path(job$dir, "rmpipp-*", "hang-*.log")), 0)
})

test_that("a large message that another host never receives is named, and the job ends cleanly", {
  job <- run_script(ranks = 3, slots = rep(1, 3), script({
    mpi.barrier(0)
    if (mpi.comm.rank(0) == 0) {
      Sys.sleep(0.5)
      mpi.isend.Robj(raw(2e7), 1, 41, 0)
      mpi.isend.Robj(raw(2e8), 2, 42, 0, request = 1)
    }
    mpi.quit()
  }))
  expect_exit(job, 0)
  expect_prints(job, "tag 41 from rank 0", "tag 42 from rank 0")
  expect_no_leftovers()
})

test_that("generated programs give the right values across hosts", {
  expect_programs_run(11:14, "supervised", size = 5, slots = c(1, 2, 1, 1))
  expect_programs_run(15:16, "direct", size = 4, slots = c(2, 1, 1))
  expect_programs_run(17:18, "adopted", size = 4, slots = c(1, 1, 2))
  expect_programs_run(19:22, "SPMD", size = 5, slots = c(2, 1, 2))
  expect_no_leftovers()
})

test_that("maps in generated sessions give what lapply() gives across hosts", {
  expect_sessions_mirrored(3:4, slaves = 4, slots = c(1, 2, 1, 1))
})

test_that("a shipped or fetched object, or a compiled library, crosses each host's link once", {
  expect_in_job(slaves = 9, slots = c(1, 3, 3, 3), data = list(agent = agent), {
    received <- function(host) {
      lines <- system2(agent, c("--enter", host, "cat /proc/net/dev"), stdout = TRUE)
      as.double(sub(".*eth0: *([0-9]+).*", "\\1", grep("eth0:", lines, value = TRUE)))
    }
    copies <- function(code) {
      before <- vapply(paste0("node", 2:4), received, 0)
      code
      round(unname(vapply(paste0("node", 2:4), received, 0) - before) / 2^25, 1)
    }
    big <- runif(2^22)
    expect_identical(copies(mpi.bcast.Robj2slave(big)), c(1, 1, 1))
    expect_identical(unlist(on_slaves(sum(big))), rep(sum(big), 9))

    map <- function(f, count = 9) expect_identical(mpi_map(1:count, f), lapply(1:count, f))
    other <- runif(2^22)
    expect_identical(copies(map(function(i) sum(big))), c(0, 0, 0))
    expect_identical(copies(map(function(i) sum(.GlobalEnv$other), 1)), c(1, 0, 0))
    expect_identical(copies(map(function(i) sum(.GlobalEnv$other))), c(0, 1, 1))
    expect_identical(copies(map(function(i) sum(other))), c(0, 0, 0))
    other[[1]] <- 2
    expect_identical(copies(map(function(i) sum(other))), c(1, 1, 1))

    Rcpp::sourceCpp(code = paste(
      sep = "\n",
      "#include <Rcpp/Lightest>", "double table[1 << 22] = {1, 2, 3};",
      "// [[Rcpp::export]]", "double entry(int i) { return table[i % 3]; }",
      "// [[Rcpp::export]]", "double twice(double x) { return 2 * x; }"
    ))
    moved <- copies({
      expect_identical(unlist(mpi_map(0:17, function(i) twice(entry(i)))), rep(c(2, 4, 6), 6))
      # From here on the master's file is no help.
      unlink(dir(tempdir(), "^sourceCpp", full.names = TRUE), recursive = TRUE)
      expect_identical(mpi.parSapply(0:8, entry), rep(c(1, 2, 3), 3))
      mpi.bcast.Robj2slave(twice)
      # In turn, since one error has only the deaths that come close together.
      for (rank in 1:9) {
        die <- bquote(if (mpi.comm.rank() == .(rank)) tools::pskill(Sys.getpid(), tools::SIGKILL))
        raised(eval(call("on_slaves", die)), "rmpipp_slave_died")
      }
      expect_identical(unlist(on_slaves(twice(4))), rep(8, 9))
    })
    expect_identical(round(moved), c(1, 1, 1))

    new_handle <- function(n) structure(list(n, getLoadedDLLs()$base[["info"]]), class = "handle")
    mpi_register_class("handle", function(handle) twice(handle[[1]]), new_handle)
    expect_no_warning(handles <- mpi_map(lapply(1:9, new_handle), identity))
    expect_identical(handles, lapply(4 * 1:9, new_handle))
  })
})

test_that("mpi_doctor() passes good hosts and names bad ones", {
  dir <- dir_with(good = cluster_hosts, bad = c(cluster_hosts, "node99"))
  good <- run_rmpipp(c("doctor", "--hostfile", "good"), dir)
  expect_exit(good, 0)
  expect_prints(good, "4 of 4", "3 slaves", "ok    message")

  stall <- file.path(dirname(agent), "node4", "stall")
  file.create(stall)
  withr::defer(unlink(stall))
  bad <- run_rmpipp(c("doctor", "--hostfile", "bad", "--timeout", "24"), dir)
  expect_exit(bad, 1)
  expect_lt(bad$seconds, 24)
  expect_prints(bad, "node4: no answer in", "node99: ssh: Could not resolve", "2 slaves")
})

test_that("a daemon that a firewall holds up is named, and is not left behind", {
  block <- paste(
    "add table inet wall; add chain inet wall in { type filter hook input priority 0; };",
    "add rule inet wall in ip saddr node4 drop"
  )
  processx::run("nft", block)
  withr::defer(processx::run("nft", "delete table inet wall"))
  dir <- dir_with(hosts = paste0(cluster_hosts, ":1"))
  words <- c("run", "-n", "4", "--hostfile", "hosts", "--timeout", "4", "touch", "begun")
  job <- run_rmpipp(words, dir)
  expect_exit(job, 125)
  expect_prints(job, "1 of 3 other hosts never reported", "node4: its daemon has no connection")
  expect_false(file.exists(file.path(dir, "begun")))
  expect_no_leftovers()
})
