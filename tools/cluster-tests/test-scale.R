# One large job, from its start to its end. tools/check-cluster has made sure that it fits.
ranks <- as.integer(Sys.getenv("RMPIPP_RANKS"))

test_that(paste(ranks, "ranks start, reduce, map, name a deadlock and end"), {
  slots <- tabulate(rep_len(seq_along(cluster_hosts), ranks))
  data <- list(count = ranks - 1L, hosts = cluster_hosts)
  job <- expect_in_job(slots = slots, data = data, limit = 1400, {
    timed <- function(what, code) {
      cat(sprintf("%s: %.1f s\n", what, system.time(code, gcFirst = FALSE)[["elapsed"]]))
    }
    timed("start", mpi.spawn.Rslaves(nslaves = count, quiet = TRUE))
    expect_slaves_answer()
    expect_setequal(mpi_status()$host, hosts)

    for (size in c(1, 1e5)) {
      total <- function(size) mpi.allreduce(mpi.comm.rank() + seq_len(size) / 2, 2, "sum")
      right <- sum(0:count) + (count + 1) * seq_len(size) / 2
      eval(bquote(mpi.bcast.cmd(got <- .(total)(.(size)))))
      timed(paste("allreduce of", size), expect_true(identical(total(size), right)))
      expect_identical(unique(on_slaves(sum(got))), list(sum(right)))
    }

    offset <- 0.5
    elements <- seq_len(8 * count)
    timed("map", mapped <- mpi_map(elements, function(i) {
      Sys.sleep(0.1)
      c(i + offset, mpi.comm.rank())
    }))
    expect_identical(vapply(mapped, `[[`, 0, 1), elements + offset)
    expect_setequal(mpi_status()$host[vapply(mapped, `[[`, 0, 2)], hosts)

    # Two slaves, on the first host and the last, wait for each other.
    timed("deadlock", error <- raised(class = "rmpipp_deadlock", mpi.remote.exec({
      other <- mpi.comm.size() - mpi.comm.rank()
      if (1 %in% c(other, mpi.comm.rank())) mpi.recv.Robj(other, 7)
    })))
    expect_identical(error$ranks, c(1L, count))
    expect_says(error, "wait for each other")
    expect_slaves_answer()

    pss <- function(path) {
      lines <- tryCatch(suppressWarnings(readLines(path)), error = function(error) NULL)
      sum(as.double(gsub("[^0-9]", "", grep("^Pss:", lines, value = TRUE))))
    }
    used <- sum(vapply(Sys.glob("/proc/[0-9]*/smaps_rollup"), pss, 0)) / 1024
    cat(sprintf("memory of the cluster: %.0f MiB\n", used))
    timed("close", mpi.close.Rslaves())
  })
  writeLines(c("", job$output))
  expect_no_leftovers()
})
