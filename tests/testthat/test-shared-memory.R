# Measures memory by what the job's own processes hold, so other work on the host does not count.
memory_tools <- quote({
  supervisors <- as.integer(on_slaves(scan("/proc/self/stat", "", quiet = TRUE)[[4]]))
  pids <- c(supervisors, mpi_status()$pid)

  private_mib <- function() {
    lines <- unlist(lapply(sprintf("/proc/%d/status", pids), readLines))
    sum(as.double(gsub("\\D", "", grep("^RssAnon", lines, value = TRUE)))) / 1024
  }
  # Large files in memory that any of the processes maps, each counted once.
  shared_mib <- function() {
    lines <- unlist(lapply(sprintf("/proc/%d/maps", pids), readLines))
    lines <- grep("/memfd:", lines, value = TRUE)
    ranges <- strsplit(sub(" .*", "", lines), "-")
    sizes <- vapply(ranges, function(range) diff(as.double(paste0("0x", range))), 0) / 2^20
    inodes <- sub("^(\\S+ +){4}([0-9]+).*$", "\\2", lines)
    largest <- tapply(sizes, inodes, max)
    sum(largest[largest > 8])
  }
  settles_below <- function(mib) {
    deadline <- Sys.time() + 10
    while (on_slaves(TRUE)[[1]] && shared_mib() >= mib && Sys.time() < deadline) Sys.sleep(0.05)
    shared_mib() < mib
  }
})

for (mode in c("supervised", "adopted")) {
  test_that(paste("the slaves of a host share one copy when they are", mode), {
    expect_in_job(slaves = 3, mode = mode, data = list(memory_tools = memory_tools), {
      eval(memory_tools)
      n <- 2^21
      data <- list(
        m = matrix(runif(4 * n), 2048),
        frame = data.frame(x = runif(n), i = sample(n), l = runif(n) < 0.5), r = raw(8 * n)
      )
      mib <- as.double(object.size(data)) / 2^20
      read_all <- function() {
        sums <- c(sum(data$m), sum(colSums(data$m)), sum(data$m %*% rep(1, ncol(data$m))))
        c(sums, sum(data$frame$x), mean(data$frame$i), sum(data$frame$l), data$r[[1e6]] == 0)
      }
      mpi.bcast.Robj2slave(read_all)

      before <- private_mib()
      mpi.bcast.Robj2slave(data)
      expect_equal(on_slaves(read_all()), rep(list(read_all()), 3))
      expect_gt(shared_mib(), 0.9 * mib)
      expect_lt(shared_mib() + private_mib() - before, 1.3 * mib)

      mpi.bcast.cmd(if (mpi.comm.rank() == 2) data$m[[1]] <- -1)
      expect_identical(on_slaves(data$m[[1]]), list(data$m[[1]], -1, data$m[[1]]))

      mpi.bcast.Robj2slave(data)
      expect_identical(on_slaves(data$m[[1]]), rep(list(data$m[[1]]), 3))
      expect_true(settles_below(1.3 * mib))

      # What a slave has kept of the old value outlives the next shipment of its name.
      keepers <- expression(
        data, data$m, list(data$frame), structure(1, old = data$r),
        structure(data$frame$x, note = 1)
      )
      for (keeper in keepers) {
        mpi.bcast.cmd(eval, call("<-", quote(kept), keeper), globalenv())
        mpi.bcast.Robj2slave(data)
        expect_identical(on_slaves(if (mpi.comm.rank() == 1) kept)[[1]], eval(keeper))
      }

      mpi.bcast.cmd(rm(data, kept))
      expect_true(settles_below(1))
    })
  })
}

test_that("with too little shared memory each slave gets a copy of its own", {
  short <- c(RMPIPP_SHARED_MEMORY = "1000000")
  expect_in_job(slaves = 2, env = short, data = list(memory_tools = memory_tools), {
    eval(memory_tools)
    x <- runif(2^22)
    mpi.bcast.Robj2slave(x)
    expect_identical(on_slaves(sum(x)), list(sum(x), sum(x)))
    expect_identical(shared_mib(), 0)
  })
})
