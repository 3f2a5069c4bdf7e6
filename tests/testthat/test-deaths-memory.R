test_that("shipping one name 1,000 times does not grow memory", {
  expect_in_job(slaves = 1, {
    family <- c(Sys.getpid(), on_slaves(scan("/proc/self/stat", "", quiet = TRUE)[c(1, 4)])[[1]])
    usage <- function() {
      on_slaves(gc())
      gc()
      sum_over <- function(measure) sum(vapply(file.path("/proc", family), measure, 0))
      c(
        megabytes = sum_over(function(folder) {
          status <- readLines(file.path(folder, "status"))
          as.double(gsub("\\D", "", grep("^VmSize", status, value = TRUE))) / 1024
        }),
        files = sum_over(function(folder) length(dir(file.path(folder, "fd"))))
      )
    }
    ship <- function(times) {
      for (i in seq_len(times)) {
        x <- rep(i / 2, 2^17)
        mpi.bcast.Robj2slave(x)
      }
    }
    ship(100)
    before <- usage()
    ship(1000)
    growth <- usage() - before
    # Keeping every copy would take 1,000 MiB.
    expect_lt(growth[["megabytes"]], 150)
    expect_lt(growth[["files"]], 5)
    expect_identical(on_slaves(x[[1]]), list(500))
  })
})

test_that("data arrive, and come back after a restart, without the shortcuts", {
  for (setting in list(c(RMPIPP_SHORTCUTS = "0"), c(RMPIPP_SHARED_MEMORY = "1e6"))) {
    expect_in_job(slaves = 2, env = setting, {
      x <- list(runif(1e6), seq_len(3e5) + 1L, letters)
      mpi.bcast.Robj2slave(x)
      raised(on_slaves(if (mpi.comm.rank() == 1) quit()), "rmpipp_slave_died")
      expect_identical(on_slaves(x), list(x, x))
    })
  }
})

test_that("a slave at its limit of address space reports it and goes on", {
  skip_if(!nzchar(Sys.which("prlimit")), "prlimit is not installed")
  skip_if(nzchar(Sys.getenv("ASAN_OPTIONS")), "AddressSanitizer needs unlimited address space")
  expect_in_job(slaves = 1, {
    cap <- function(pid) {
      pages <- scan(file.path("/proc", pid, "statm"), quiet = TRUE)[[1]]
      system2("prlimit", c("--pid", pid, sprintf("--as=%.0f:", pages * 4096 + 1e8)))
    }
    family <- on_slaves(scan("/proc/self/stat", "", quiet = TRUE)[c(1, 4)])[[1]]
    cap(family[[2]])
    expect_says(raised(on_slaves(double(2^25))), "Slave 1", "memory")
    expect_says(raised(mpi.remote.exec(length, double(2^25))), "Slave 1", "memory")
    expect_slaves_answer()
    large <- function(i) if (i == 30) double(2^25) else i
    expect_warning(values <- mpi_map(1:40, large, .on_error = "collect"), "30 on slave 1.*memory")
    expect_identical(values[-30], as.list(1:40)[-30])

    cap(family[[1]])
    hungry <- function(i) if (i == 2) length(double(2^28)) else i
    error <- raised(mpi_map(1:2, hungry), "rmpipp_slave_error")
    expect_says(error, "cannot allocate", "element 2")
    expect_equal(mpi_status()$restarts, 0)
  })
})

test_that("under a job's memory limit the kernel kills a slave's R, and the job goes on", {
  # The tests make no control group of their own. This one should allow about 600 MB and no swap.
  group <- Sys.getenv("RMPIPP_TEST_CGROUP")
  skip_if(group == "", "RMPIPP_TEST_CGROUP does not name a control group with a memory limit")
  lines <- script({
    mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
    weight <- 10
    mpi.bcast.Robj2slave(weight)
    tryCatch(
      mpi.remote.exec(if (mpi.comm.rank() == 2) lapply(1:100, function(i) rep(i, 2^22))),
      rmpipp_slave_died = function(error) writeLines(conditionMessage(error))
    )
    cat("total", sum(unlist(mpi.remote.exec(weight))), "\n")
    mpi.quit()
  })
  dir <- new_job_dir()
  writeLines(lines, file.path(dir, "script.R"))
  enter <- c("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', group)
  job <- finish_job(start_command(c(enter, launcher(), rscript(), "script.R"), dir))
  expect_match(job$output, "SIGKILL", all = FALSE)
  expect_match(job$output, "memory", all = FALSE)
  expect_match(job$output, "total 20", all = FALSE)
  expect_equal(job$status, 0)
})

test_that("under a job's memory limit a map gives way before the kernel kills", {
  group <- Sys.getenv("RMPIPP_TEST_CGROUP")
  skip_if(group == "", "RMPIPP_TEST_CGROUP does not name a control group with a memory limit")
  kills <- function() {
    files <- Filter(file.exists, file.path(group, c("memory.events", "memory.oom_control")))
    grep("^oom_kill ", readLines(files), value = TRUE)
  }
  before <- kills()
  dir <- dir_with(script.R = script({
    mpi.spawn.Rslaves(nslaves = 3, quiet = TRUE)
    hold <- function(i) sum(rep(i, 2e7), is.null(Sys.sleep(0.3)))
    writeLines(sprintf("total %.0f", mpi_map(rep(1, 9), hold, .retries = 0, .reduce = `+`)))
    mpi.quit()
  }))
  enter <- c("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', group)
  job <- finish_job(start_command(c(enter, launcher(), rscript(), "script.R"), dir))
  expect_prints(job, "fewer elements run at once", "total 180000009")
  expect_length(before, 1)
  expect_identical(kills(), before)
})
