# Spawns one slave with `program` in place of the supervisor.
spawn_instead <- function(program, env = NULL) {
  run_script(env = c(env, PROGRAM = program), script({
    launch <- rmpipp:::plan_launch(1L, NULL, TRUE, FALSE)
    rmpipp:::cpp_open_pool(1L, 1L, character(), TRUE, Sys.getenv("PROGRAM"), launch, FALSE)
  }))
}

test_that("a slave with another protocol version or byte order is refused by name", {
  program <- compile(test_path("other-version.c"))
  job <- spawn_instead(program, c(GREETING = "01020304 999"))
  expect_gt(job$status, 0)
  expect_prints(job, "Rank 1 on elsewhere speaks protocol version 999", "the same rmpipp")

  # The real supervisor, as if built from other sources.
  refusal <- grep("speaks protocol version 999", job$output, value = TRUE)[[1]]
  build <- as.double(sub(".* version ([0-9]+):.*", "\\1", refusal))
  bytes <- readBin(supervisor_path(), "raw", file.size(supervisor_path()))
  at <- grepRaw(as.raw(build %/% 256^(0:3) %% 256), bytes, fixed = TRUE, all = TRUE)
  bytes[at] <- xor(bytes[at], as.raw(1))
  other_build <- file.path(new_job_dir(), "supervisor")
  writeBin(bytes, other_build)
  Sys.chmod(other_build, "755")
  job <- spawn_instead(other_build)
  expect_gt(job$status, 0)
  expect_prints(job, paste("on", Sys.info()[["nodename"]], "speaks"), "they run different builds")

  job <- spawn_instead(program, c(GREETING = "04030201 2"))
  expect_prints(job, "Rank 1 on elsewhere has another byte order")
})

test_that("a slave that never starts MPI ends the job at the time limit, with the phase", {
  program <- file.path(dir_with(stuck = c("#!/bin/sh", "exec sleep 100")), "stuck")
  job <- spawn_instead(program, c(RMPIPP_SPAWN_TIMEOUT = "2"))
  expect_gt(job$status, 0)
  expect_prints(job, paste("has waited 2 s for", mpi_name, "to start 1"), "mpi_doctor()")
})

test_that("a host whose direct slaves have started says so while the spawn is stuck", {
  # The second slave never starts MPI.
  daemon <- script({
    if ("1" %in% Sys.getenv(c("OMPI_COMM_WORLD_RANK", "PMI_RANK"))) Sys.sleep(100)
    mpi.comm.get.parent(2)
  })
  job <- start_script(dir = dir_with(daemon.R = daemon), script({
    options(rmpipp.spawn_timeout = 8)
    mpi.spawn.Rslaves("daemon.R", nslaves = 2)
  }))
  job <- finish_job(job)
  expect_gt(job$status, 0)
  expect_prints(job, "has started its slaves (2)", "has waited 8 s", "/slave-*.log")
})

test_that("slaves start after earlier ones have ended, however slow the launcher is", {
  expect_in_job(slots = 3, env = preloading("slow-launcher.c"), {
    for (count in c(1, 2, 2, 2)) {
      mpi.spawn.Rslaves(nslaves = count, quiet = TRUE)
      expect_identical(unlist(on_slaves(mpi.comm.rank())), seq_len(count))
      mpi.close.Rslaves()
      if (count == 2) options(rmpipp.supervise = FALSE)
    }
  })
})

test_that("a master that fails takes the programs that it spawned with it", {
  job <- run_script(script({
    child <- "invisible(rmpipp::mpi.comm.get.parent(2)); Sys.sleep(100)"
    mpi.comm.spawn(file.path(R.home("bin"), "Rscript"), c("-e", child), nslaves = 1)
    quit(status = 7)
  }))
  expect_exit(job, 7)
})

test_that("a lone task that srun has connected is told how to spawn", {
  job <- run_script(ranks = 0, env = c(SLURM_STEP_NUM_TASKS = "1", PMIX_RANK = "0"), script({
    mpi.spawn.Rslaves()
  }))
  expect_prints(job, "under srun MPI cannot spawn", "--mpi=none")
})

test_that("copies that srun does not connect are told so at their first MPI call", {
  job <- run_script(ranks = 0, env = c(SLURM_STEP_NUM_TASKS = "3"), script({
    for (code in expression(mpi.comm.rank(0), mpi.spawn.Rslaves())) {
      tryCatch(eval(code), rmpipp_spawn_error = function(error) cat(error$message, fill = TRUE))
    }
  }))
  expect_length(grep("srun has started 3 copies of R without PMI", job$output), 2)
  expect_prints(job, if (is_open_mpi) "--mpi=pmix" else "--mpi=pmi2", paste(mpirun_name, "-n 1"))
})

test_that("copies that another MPI's launcher has started are told so, and a lone one just runs", {
  foreign <- function(size) {
    if (is_open_mpi) {
      c(MPI_LOCALNRANKS = size, PMI_SIZE = size, PMI_RANK = "0", PMI_FD = "9")
    } else {
      c(OMPI_COMM_WORLD_SIZE = size, OMPI_COMM_WORLD_RANK = "0", PMIX_RANK = "0")
    }
  }
  code <- script({
    tryCatch(cat("ranks:", mpi.comm.size(0), fill = TRUE), rmpipp_spawn_error = print)
  })
  job <- run_script(code, ranks = 0, env = foreign("3"))
  expect_prints(job, "has started 3 copies of R", paste("rmpipp uses", mpi_name), mpirun_name)
  expect_identical(run_script(code, ranks = 0, env = foreign("1"))$output, "ranks: 1")
})

test_that("an MPI that refuses to spawn gives the launch line that works", {
  lines <- script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    cat("sum:", sum(unlist(mpi.remote.exec(mpi.comm.rank()))), fill = TRUE)
  })
  env <- preloading("no-spawn.c")
  job <- run_script(lines, env = env)
  expect_exit(job, 1)
  expect_prints(job, "rmpipp run --spawn no master.R", paste(mpirun_name, "-n 3 Rscript master.R"))
  expect_prints(run_script(lines, ranks = 3, env = env), "sum: 3")
  dir <- dir_with(master.R = lines, hosts = "localhost:3")
  words <- c("run", "--hostfile", "hosts", "--spawn", "no", "master.R")
  expect_prints(run_rmpipp(words, dir, env), "sum: 3")
})

test_that("MPICH without a launcher does not wait for another MPI's mpiexec", {
  skip_if(is_open_mpi, "Open MPI finds its own daemon")
  dir <- dir_with(mpirun = c("#!/bin/sh", "echo 'mpiexec (OpenRTE) 4.1.4'"))
  job <- run_script(
    "rmpipp::mpi.spawn.Rslaves(nslaves = 1)",
    ranks = 0, env = c(PATH = paste0(dir, ":", Sys.getenv("PATH")))
  )
  expect_prints(job, "MPICH 4.1 or later", "mpiexec -n 2 Rscript master.R")
})

test_that("a launcher that tells no slots leaves them to the scheduler, or to the cores", {
  skip_if(is_open_mpi, "Open MPI's mpirun counts them itself")
  dir <- dir_with(nodes = rep("localhost", 6), script.R = "cat(rmpipp::mpi.universe.size(), '')")
  slots <- function(env) {
    command <- c("mpiexec", "-launcher", "fork", "-rmk", "user", "-n", "1", rscript(), "script.R")
    scan(text = finish_job(start_command(command, dir, env))$output, quiet = TRUE)
  }
  expect_identical(slots(c(SLURM_NTASKS = "5")), 5)
  expect_identical(slots(c(PBS_NODEFILE = file.path(dir, "nodes"))), 6)
  expect_equal(slots(NULL), cpp_launch_facts()$cpus)
})
