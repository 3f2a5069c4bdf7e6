test_that("mpi_map() gives tasks the master's variables, and no others get in the way", {
  has_data_table <- requireNamespace("data.table", quietly = TRUE)
  expect_in_job(slaves = 1, data = list(has_data_table = has_data_table), {
    library(tools)
    scale <- 10
    helper <- function(x) toTitleCase(paste("n", x * scale))
    mpi.bcast.cmd(scale <- "the slave's own")
    maker <- function(f) function(x) f(x)
    expect_identical(mpi_map(1, maker(helper)), list("n 10"))
    expect_identical(mpi_map(1, function(x, f) f(x), f = helper), list("n 10"))
    expect_identical(mpi_map(list(helper), function(f) f(1)), list("n 10"))
    expect_identical(mpi_map(1, Vectorize(helper)), list("n 10"))
    expect_identical(mpi_map(list(y ~ I(scale)), function(f) eval(f[[3]])), list(I(10)))
    left <- unique(on_slaves(list(scale, exists("helper"))))
    expect_identical(left, list(list("the slave's own", FALSE)))

    format.odd <- function(x, ...) "odd"
    odd <- list(structure(1, class = "odd"))
    expect_identical(mpi_map(odd, format), list("odd"))
    size <- function(x) UseMethod("size")
    size.default <- function(x) scale
    expect_identical(mpi_map(1, size), list(10))
    expect_identical(mpi_map(1, function(x) do.call("helper", list(x))), list("n 10"))
    expect_identical(mpi_map(1, function(x) get("scale")), list(10))
    expect_identical(mpi_map("scale", get, .globals = "scale"), list(10))
    object <- list2env(list(parts = list(list(list(list(method = helper))))))
    expect_identical(mpi_map(1, function(x) unlist(object$parts)$method(x)), list("n 10"))
    compiled <- compiler::compile(quote(stop("evaluated")))
    expect_identical(mpi_map(1, function(x, code) typeof(code), compiled), list("bytecode"))
    expect_identical(mpi_map(1, function(x) scale, .globals = list(scale = 3)), list(3))
    expect_identical(mpi_map(1, function(x) scale, .globals = FALSE), list("the slave's own"))

    connection <- file(tempfile(), "w")
    error <- raised(mpi_map(1, function(x) isOpen(connection)), "rmpipp_unshippable")
    expect_identical(error$path, "connection")
    expect_says(error, "`.globals`")

    x <- c(1, 2, 3)
    pi <- 3
    .size <- function(x) UseMethod(".size")
    .size.default <- function(x) scale
    passing <- function(...) function(i) sapply(i, ...)
    wrapping <- function(hidden) function(i) parent.env(environment())$hidden(i)
    wrapped <- wrapping(helper)
    with_method <- local({
      format.near <- function(x, ...) scale
      function(i) format(structure(i, class = "near"))
    })
    quoted <- expression(scale + 1)
    some_cars <- mtcars[1:20, ]
    fit <- lm(mpg ~ wt, some_cars)
    tricky <- list(
      function(i) optimize(function(x) (x - i)^2, range(x)),
      function(i) {
        x <- (function(x) x^2)(x)
        x
      },
      function(i) (function() pi <- 1)() + pi,
      function(i) {
        if (i == 2) pi <- 1
        pi
      },
      function(i) {
        for (j in seq_len(i - 1)) pi <- j
        local(x <- 0)
        pi + x
      },
      function(i) .size(i), passing(helper), wrapped, with_method,
      function(i) eval(quote(scale + i)), function(i) eval(quoted),
      function(i) aggregate(i, list(1), "helper"),
      function(i) coef(update(fit, . ~ . + hp))
    )
    for (f in tricky) expect_identical(mpi_map(1:2, f), lapply(1:2, f))

    # What is not read stops no map, and what is read is never quietly replaced.
    letters <- double(5e6)
    logger <- function() isOpen(connection)
    unsure <- function(i) {
      if (i == 1) connection <- letters <- logger <- 0
      length(c(connection, logger, letters))
    }
    expect_identical(mpi_map(1, unsure), list(3L))
    expect_identical(raised(mpi_map(2, unsure), "rmpipp_unshippable")$path, "connection")
    careless <- function(i) tryCatch(logger(), error = function(e) NA)
    error <- raised(mpi_map(1, careless, .on_error = "collect"), "rmpipp_unshippable")
    expect_false(error$finished)
    expect_identical(mpi_map(1, function(i) length(eval(quote(letters)))), list(5000000L))
    expect_identical(mpi_map(1, function(i) length(letters), .noexport = "letters"), list(26L))
    expect_identical(on_slaves(length(letters)), list(26L))
    rm(letters)
    log <- connection
    expect_identical(mpi_map(1, function(i) log(i) + eval(str2lang("log(i)"))), list(0))
    raised(mpi_map(1, function(i) isOpen(log)), "rmpipp_unshippable")
    rm(log)

    # A slave's own connection stays, whether the master's is open or not.
    mpi_setup({
      connection <- file("slave.txt", "w")
      handle <- list(connection)
    })
    handle <- list(file("master.txt", "w"))
    close(handle[[1]])
    whose <- function(i) c(summary(connection)$description, summary(handle[[1]])$description)
    expect_identical(expect_silent(mpi_map(1, whose)), list(rep("slave.txt", 2)))
    handle <- "no connection"
    expect_identical(mpi_map(1, function(i) handle), list(handle))

    # Variables that share an environment go on sharing it.
    for (size in c(1, 1e4)) {
      tally <- same <- also <- list2env(list(n = 0, ballast = double(size)))
      bump <- local(function() n <<- n + 1, tally)
      sharing <- function(i, given = tally) {
        bump()
        c(tally$n, same$n, get(paste("also"))$n, given$n)
      }
      expect_identical(mpi_map(1, sharing), list(rep(1, 4)))
      expect_identical(mpi_map(1, sharing, tally), list(rep(1, 4)))
    }

    secret <- 4
    open <- double(1e4)
    forking <- function(i) {
      parallel::mccollect(parallel::mcparallel(length(open) + get(paste("secret"))))[[1]]
    }
    expect_says(attr(mpi_map(1, forking)[[1]], "condition"), "forked", "`secret`", "`.globals`")
    expect_identical(mpi_map(1, forking, .globals = "secret"), list(10004))

    # A variable that the code does not name yields to the slave's own.
    mpi.bcast.cmd({
      n <- 1000
      lockBinding("n", globalenv())
      prep <- function() n
      per_n <- function(x) x / prep()
    })
    n <- 5
    prep <- function() n
    reader <- function() n
    short_fit <- lm(dist ~ speed, head(cars, n))
    guessing <- list(
      function(i) {
        if (i > 0) n <- i
        per_n(n)
      },
      function(i) per_n(length(c("prep", "reader")) / 2),
      function(i) per_n(length(list(short_fit))),
      function(i) per_n(length(quote(n)))
    )
    for (f in guessing) expect_identical(mpi_map(1, f), list(0.001))
    expect_identical(mpi_map(1, function(i) n), list(5))
    expect_identical(on_slaves(bindingIsLocked("n", globalenv()) && n == 1000), list(TRUE))
    expect_identical(mpi_map(list(quote(scale + 1)), eval), list(11))

    # The master's promises and active bindings run only if a task reads them.
    runs <- 0
    delayedAssign("lazy", runs <- runs + 1)
    delayedAssign("format.lazy", runs <- runs + 1)
    makeActiveBinding("active", function() runs <<- runs + 1, globalenv())
    idle <- function(i) format(c("lazy", "active", quote(lazy), quote(active)))
    expect_identical(mpi_map(1, idle), lapply(1, idle))
    expect_identical(runs, 0)
    expect_identical(mpi_map(1, function(i) c(eval(quote(lazy)), active)), list(c(2, 1)))
    delayedAssign("broken", stop("no value"))
    expect_says(raised(mpi_map(1, function(i) broken), "rmpipp_slave_error"), "no value")

    mine <- function(x) x + 7
    t <- double(5e6)
    bytes <- "\xe9"
    Encoding(bytes) <- "bytes"
    assign("caf\xe9.x", 1)
    long <- reformulate(c(paste0("x", 1:2000), "I(scale)"), "y")
    wide <- lm(V1 ~ ., as.data.frame(matrix(rnorm(4000), 10)))
    unusual <- list(
      function(mine) mine(mine),
      function(i) {
        system.time(t <- 1)
        t(1:2)
      },
      eval(bquote(function(i) .(function(z) z + scale)(i))),
      eval(bquote(function(i) nchar(.(bytes), "bytes"))),
      function(i) length(y ~ (1 = 2)) + scale, # nolint: assignment_linter.
      eval(bquote(function(i) length(quote(.(as.call(alist(`<-`, , b))))))),
      function(i) eval(long[[3]][[3]]),
      function(i) coef(wide)
    )
    for (f in unusual) expect_identical(mpi_map(1:2, f), lapply(1:2, f))

    if (has_data_table) {
      table <- data.table::data.table(x = 1, y = 2)
      mpi.bcast.cmd(cols <- "x")
      cols <- "y"
      expect_identical(mpi_map(1, function(i) names(table[, ..cols])), list("y"))
    }
  })
})

for (mode in c("supervised", "direct")) {
  test_that(paste("a variable moves when it is read and has changed, to", mode, "slaves"), {
    has_data_table <- requireNamespace("data.table", quietly = TRUE)
    expect_in_job(slaves = 2, mode = mode, data = list(has_data_table = has_data_table), {
      moved <- function(code) {
        calls <- mpi_profile(code)$calls
        sort(intersect(calls$object, c("big", "unread", "box", "table")))
      }
      big <- runif(1e5)
      unread <- runif(1e5)
      total <- function(i) sum(get(paste("big")))
      check <- function(f) expect_identical(mpi_map(1:2, f), lapply(1:2, f))
      expect_identical(moved(check(total)), "big")
      expect_identical(moved(check(total)), character())
      expect_identical(moved(check(function(i) sum(big))), character())
      big[[5]] <- 2
      expect_identical(moved(check(total)), "big")
      mpi_map(1:2, function(i) big[[1]] <<- -1)
      check(total)

      big <- runif(1e5)
      mpi.bcast.Robj2slave(big)
      mpi.bcast.cmd(big[[1]] <- -1)
      is_supervised <- getOption("rmpipp.supervise", TRUE)
      expect_identical(
        moved(check(function(i) sum(big))), if (is_supervised) character() else "big"
      )
      expect_identical(on_slaves(big[[1]]), list(-1, -1))
      mpi.bcast.cmd(rm(big))

      box <- list2env(list(content = runif(1e5)))
      mpi_map(1:2, function(i) box$content <- 0)
      check(function(i) sum(box$content))
      box$content[[1]] <- 2
      check(function(i) sum(box$content))
      is_freed <- FALSE
      reg.finalizer(box, function(box) is_freed <<- TRUE)
      rm(box)
      gc()
      expect_true(is_freed)

      if (has_data_table) {
        table <- data.table::data.table(x = runif(1e5))
        mpi_map(1:2, function(i) nrow(data.table::set(table, 1L, "x", -1)))
        check(function(i) sum(table$x))
        data.table::set(table, 2L, "x", 5)
        check(function(i) sum(table$x))
      }

      # The master supplies a running map from whichever call it waits in.
      late <- function(i) {
        if (i == 1) message("first") else while (!file.exists("go")) Sys.sleep(0.01)
        if (i == 2) sum(get(paste("unread")))
      }
      meddle <- function(message) {
        file.create("go")
        expect_slaves_answer()
        check(total)
        invokeRestart("muffleMessage")
      }
      values <- withCallingHandlers(mpi_map(1:2, late), message = meddle)
      expect_identical(values, list(NULL, sum(unread)))
    })
  })
}
