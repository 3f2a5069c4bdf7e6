for (mode in c("supervised", "adopted")) {
  test_that(paste("a", mode, "slave is restarted with what it was given, however it died"), {
    expect_in_job(slaves = 2, mode = mode, {
      small <- "first"
      mpi.bcast.Robj2slave(small)
      small <- "last"
      mpi.bcast.Robj2slave(small)
      large <- seq_len(1e6) + 0.5
      mpi.bcast.Robj2slave(large)
      dropped <- 1
      mpi.bcast.Robj2slave(dropped)
      mpi_setup({
        prepared <- list(.restarted, small)
        journal <- file(tempfile(), "w")
      })
      mpi.bcast.cmd({
        dir.create(private <- paste0("library", mpi.comm.rank()))
        file.copy(find.package("codetools"), private, recursive = TRUE)
        library(codetools, lib.loc = private)
        rm(dropped)
        large[[1]] <- 0
        not_replayed <- TRUE
      })
      expect_identical(on_slaves(prepared), rep(list(list(FALSE, "last")), 2))

      deaths <- list(
        "SIGKILL" = quote(tools::pskill(Sys.getpid(), tools::SIGKILL)),
        "SIGSEGV" = quote(tools::pskill(Sys.getpid(), 11)),
        "status 3" = quote(quit(status = 3)),
        "status 0" = quote(mpi.quit())
      )
      for (cause in names(deaths)) {
        error <- raised(class = "rmpipp_slave_died", eval(bquote(mpi.remote.exec(
          if (mpi.comm.rank() == 2) {
            message("last ", "words")
            .(deaths[[cause]])
          }
        ))))
        expect_equal(error$ranks, 2)
        expect_says(error, cause, Sys.info()[["nodename"]], "MB", "last words", "mpi_setup")
        expect_identical(
          on_slaves(list(
            small, sum(large), prepared, "package:codetools" %in% search(), exists("dropped"),
            exists("not_replayed")
          ))[[2]],
          list("last", sum(large), list(TRUE, "last"), TRUE, FALSE, FALSE)
        )
      }
      expect_match(on_slaves(path.package("codetools"))[[2]], "library2/codetools")
      expect_equal(mpi_status()$restarts, c(0, 4))
      expect_identical(on_slaves(large[[1]]), list(0, 1.5))
    })
  })
}

test_that("a slave that keeps dying or failing while it starts is given up", {
  for (ending in expression(quit(status = 9), stop("cannot go on"))) {
    expect_in_job(slaves = 2, data = list(ending = ending), {
      error <- raised(mpi_setup(if (mpi.comm.rank() == 1) quit()), "rmpipp_slave_died")
      expect_says(error, "again to set up slave 1")
      mpi.bcast.Robj2slave(ending)
      mpi_setup(if (.restarted) {
        message("no licence left")
        eval(ending)
      })
      raised(on_slaves(if (mpi.comm.rank() == 2) quit()), "rmpipp_slave_died")
      for (start in 1:5) {
        error <- raised(on_slaves(1), "rmpipp_slave_died")
        if (error$given_up) break
      }
      expect_equal(error$ranks, 2)
      expect_says(error, "given up", "no licence left")
      raised(on_slaves(1), "rmpipp_slave_died")
      expect_identical(suppressWarnings(mpi_map(1:4, sqrt)), lapply(1:4, sqrt))
      expect_warning(mpi.close.Rslaves(), "slave 2 has died")
    })
  }
})

test_that("what a dead R had forked ends with it, and a fork cannot use the link", {
  expect_in_job(slaves = 1, {
    refusal <- on_slaves(parallel::mccollect(parallel::mcparallel(mpi.send(1, 2, 0, 0)))[[1]])
    expect_match(refusal[[1]], "forked process")
    fork <- on_slaves(parallel::mcparallel(Sys.sleep(600))$pid)[[1]]
    raised(on_slaves(tools::pskill(Sys.getpid(), tools::SIGKILL)), "rmpipp_slave_died")
    expect_slaves_answer()
    command <- suppressWarnings(try(readBin(file.path("/proc", fork, "cmdline"), "raw"), TRUE))
    expect_false(is.raw(command) && length(command) > 0)
  })
})
