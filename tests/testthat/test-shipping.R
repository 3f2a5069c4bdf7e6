value_helpers <- function() list(helpers = normalizePath(test_path("helper-values.R")))

for (mode in slave_modes) {
  test_that(paste("values arrive identical by every route, with slaves that are", mode), {
    expect_in_job(slaves = 2, mode = mode, data = value_helpers(), {
      source(helpers)
      set.seed(1)
      values <- c(awkward_values(), list(
        random = replicate(50, random_value(), simplify = FALSE),
        large = list(runif(1e6 + 1), sample(letters, 1e5, TRUE), as.list(1:2e4), raw(3e6)),
        many_segments = replicate(100, runif(1e4), simplify = FALSE)
      ))
      for (kind in names(values)) {
        value <- values[[kind]]
        mpi.bcast.Robj2slave(value)
        expect_true(exactly_same(on_slaves(list(value)), rep(list(list(value)), 2)), label = kind)
      }
      expect_true(exactly_same(mpi.remote.exec(identity, values, simplify = FALSE)[[2]], values))

      mpi.bcast.cmd(mpi.send.Robj(mpi.bcast.Robj(), 0, 1))
      mpi.bcast.Robj(values)
      for (rank in 1:2) expect_true(exactly_same(mpi.recv.Robj(rank, 1), values))

      counter <- local({
        data <- rep(2, 1e5)
        calls <- 0
        list(use = function() calls <<- calls + sum(data), calls = function() calls)
      })
      mpi.bcast.Robj2slave(counter)
      mpi.bcast.cmd(counter$use())
      expect_identical(on_slaves(counter$calls()), list(2e5, 2e5))

      if (requireNamespace("data.table", quietly = TRUE)) {
        table <- data.table::data.table(a = as.double(1e5:1))
        mpi.bcast.Robj2slave(table)
        mpi.bcast.cmd((function(rows) rows[, b := 2 * a])(table))
        mpi.bcast.cmd(if (mpi.comm.rank() == 1) data.table::setkey(table[1, a := 0], a))
        expect_identical(on_slaves(unlist(table[1])), list(c(a = 0, b = 2e5), c(a = 1e5, b = 2e5)))
        mpi.send.Robj(table, 0, 1)
        table[1, a := 0]
        expect_identical(mpi.recv.Robj(0, 1)$a[[1]], 1e5)
      }
    })
  })

  test_that(paste("what cannot travel is an error and no more, with slaves that are", mode), {
    expect_in_job(slaves = 2, mode = mode, {
      settings <- list(level = 1)
      mpi.bcast.Robj2slave(settings)
      settings$log <- file("notes.txt", "w")
      added <- 1
      expect_says(raised(mpi.bcast.Robj2slave(settings), "rmpipp_unshippable"), "`settings$log`")
      expect_says(raised(mpi.bcast.Robj2slave(all = TRUE), "rmpipp_unshippable"), "`settings$log`")
      expect_says(raised(mpi.remote.exec(length, settings), "rmpipp_unshippable"), "$log`")
      expect_says(raised(mpi.send.Robj(settings, 1, 1), "rmpipp_unshippable"), "$log`")
      expect_identical(on_slaves(settings), rep(list(list(level = 1)), 2))
      expect_identical(on_slaves(exists("added")), list(FALSE, FALSE))

      fit <- list(parts = list(1, 2))
      for (ship in c(mpi.bcast.Robj2slave, mpi.bcast.data2slave, mpi.scatter.Robj2slave)) {
        expect_warning(ship(fit$parts), "value <- fit[$]parts", class = "rmpipp_warning")
      }
      expect_identical(on_slaves(`fit$parts`), list(1, 2))

      write_note <- (function(log) function() cat("note", file = log))(settings$log)
      complaints <- capture_warnings(mpi.bcast.Robj2slave(write_note))
      expect_length(complaints, 1)
      expect_match(complaints, "environment(write_note)$log", fixed = TRUE)

      # Whether it is raised or returned with a warning, a slave's trouble names the slave.
      trouble <- function(code) tryCatch(code, error = identity, warning = identity)
      expect_names_slave <- function(condition, rank, cause) {
        expect_match(conditionMessage(condition), paste0("(rank|[Ss]lave) ", rank))
        expect_match(conditionMessage(condition), cause)
        expect_slaves_answer()
      }
      nest <- function() Reduce(function(inner, i) list(inner), 1:6000, 1)
      expect_says(raised(mpi.remote.exec(length, nest())), "nested")
      mpi.bcast.Robj2slave(nest)
      expect_names_slave(trouble(on_slaves(if (mpi.comm.rank() == 2) nest())), 2, "nested")
      expect_names_slave(trouble(on_slaves(if (mpi.comm.rank() == 1) stdout())), 1, "connection")

      # A list is built in R's own memory, wherever its bytes land.
      mpi.bcast.cmd(if (mpi.comm.rank() == 2) mem.maxVSize(100))
      expect_names_slave(trouble(mpi.remote.exec(length, vector("list", 1.4e7))), 2, "memory")

      for (i in 1:12) gc() # shrinks the heap, below which no limit can be set
      stopifnot(mem.maxVSize(100) == 100)
      expect_names_slave(trouble(on_slaves(if (mpi.comm.rank() == 1) raw(1.1e8))), 1, "memory")
    })
  })
}

test_that("text keeps its meaning between any two locales", {
  locales <- c("C.UTF-8", "C", latin1_locale())
  expect_in_job(slaves = 1, data = c(value_helpers(), list(locales = locales)), {
    source(helpers)
    # What a string says, where that is known, and else its bytes.
    meaning <- function(text) {
      from <- c(unknown = "", bytes = "ASCII", latin1 = "latin1", `UTF-8` = "UTF-8")
      known <- iconv(text, from[[Encoding(text)]], "UTF-8")
      if (is.na(known)) charToRaw(text) else utf8ToInt(known)
    }
    mpi.bcast.Robj2slave(meaning)
    check <- function(text, same_locale) {
      mpi.bcast.Robj2slave(text)
      seen <- on_slaves(meaning(text))
      mpi.bcast.cmd(
        got <- list(mpi.recv(string(1), 3, 0, 1), mpi.bcast(string(1), 3), mpi.recv.Robj(0, 1))
      )
      mpi.send(text, 3, 1, 1)
      mpi.bcast(text, 3)
      mpi.send.Robj(text, 1, 1)
      seen <- c(seen, on_slaves(lapply(got, meaning))[[1]])
      mpi.bcast.cmd(mpi.send(got[[1]], 3, 0, 1))
      back <- list(mpi.recv(string(1), 3, 1, 1), on_slaves(text)[[1]])
      # Bytes without a meaning may take one on in the other locale.
      if (same_locale || is.integer(meaning(text))) {
        expect_identical(seen, rep(list(meaning(text)), 4))
        expect_true(identical(back, list(text, text)))
      } else {
        bytes <- on_slaves(lapply(c(got, text), charToRaw))[[1]]
        expect_identical(bytes, rep(list(charToRaw(text)), 4))
      }
    }
    check_name <- function(name) {
      variable <- as.name(name)
      assign(name, 5, globalenv())
      do.call(mpi.bcast.Robj2slave, list(variable), envir = globalenv())
      reader <- as.function(list(variable), globalenv())
      mpi.bcast.Robj2slave(reader)
      found <- eval(bquote(on_slaves(c(.(variable), reader(), get(.(name))))))
      expect_identical(found, list(c(5, 5, 5)))
      eval(bquote(mpi.bcast.cmd(rm(.(variable)))))
      expect_identical(mpi_map(1, function(i, f) f(), reader), list(5))
    }
    texts <- c(unmarked_text(), awkward_values()$text[1:3])
    for (here in locales) {
      for (there in locales) {
        Sys.setlocale("LC_CTYPE", here)
        mpi.remote.exec(Sys.setlocale, "LC_CTYPE", there)
        name <- unmarked_text()[[if (here == locales[[3]]) 2 else 1]]
        # R's own reader warns of what it cannot make native.
        quiet <- if (here == there) identity else suppressWarnings
        for (text in texts) quiet(check(text, here == there))
        quiet(check_name(name))
        if (here == there || !"C" %in% c(here, there)) {
          error <- attr(suppressWarnings(mpi.remote.exec(stop, name))[[1]], "condition")
          expect_true(identical(conditionMessage(error), name))
          told <- capture_warnings(c(mpi.bcast.cmd(stop, name), on_slaves(1)))
          expect_true(grepl(name, told, fixed = TRUE))
        }
      }
    }
  })
})

test_that("a vector beyond 2^31 bytes arrives in both directions", {
  skip_if_not(nzchar(Sys.getenv("RMPIPP_TEST_HUGE")), "RMPIPP_TEST_HUGE is not set; needs 12 GB")
  for (mode in slave_modes) {
    expect_in_job(slaves = 1, mode = mode, limit = 900, {
      huge <- rep_len(as.raw(0:250), 2^31 + 9)
      mpi.bcast.Robj2slave(huge)
      expect_true(identical(on_slaves(huge)[[1]], huge))
      gc()
      mpi.bcast.cmd(mpi.send.Robj(list2env(list(huge = huge)), 0, 1))
      expect_true(identical(mpi.recv.Robj(1, 1)$huge, huge))
    })
  }
})
