test_that("mpi_map() finds the globals that FUN needs, and no others get in the way", {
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

    # What is only perhaps needed neither stops a map nor is quietly replaced.
    letters <- double(5e6)
    logger <- function() isOpen(connection)
    unsure <- function(i) {
      if (i == 1) connection <- letters <- logger <- 0
      length(c(connection, logger, letters))
    }
    expect_identical(mpi_map(1, unsure), list(3L))
    expect_says(raised(mpi_map(2, unsure)), "`connection` was not shipped", "`.globals`")
    count <- function(i) length(eval(quote(letters)))
    expect_says(raised(mpi_map(1, count)), "`letters` was not shipped")
    expect_identical(mpi_map(1, count, .globals = "letters"), list(5000000L))
    expect_identical(mpi_map(1, function(i) sum(sapply(1, function(letters) 0), letters)), list(0))
    expect_identical(on_slaves(length(letters)), list(26L))
    rm(letters)

    own_contrasts <- function(n, ...) contr.sum(n)
    old <- options(
      contrasts = c("own_contrasts", "contr.poly"), na.action = "na.exclude", digits = 3,
      OutDec = ",", scipen = 20
    )
    affected <- function(i) {
      gaps <- lm(Ozone ~ factor(Month), airquality)
      list(coef(gaps), length(resid(gaps)), format(c(exp(1), 1e10)), format(exp(1)))
    }
    expect_identical(mpi_map(1, affected), lapply(1, affected))
    options(old)
    expect_identical(on_slaves(format(exp(1))), list("2.718282"))

    # A guess yields to the slave's own variable.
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
    expect_identical(mpi_map(list(quote(scale + 1)), eval), list(11))

    # Nor does it run the user's code.
    runs <- 0
    delayedAssign("lazy", runs <- runs + 1)
    delayedAssign("format.lazy", runs <- runs + 1)
    makeActiveBinding("active", function() runs <<- runs + 1, globalenv())
    idle <- function(i) format(c("lazy", "active", quote(lazy), quote(active)))
    expect_identical(mpi_map(1, idle), lapply(1, idle))
    expect_says(raised(mpi_map(1, function(i) eval(quote(lazy)))), "`lazy` was not shipped")
    expect_identical(runs, 0)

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
    deep <- function(i) NULL
    for (level in 1:4000) body(deep) <- call("(", body(deep))
    expect_says(raised(mpi_map(1, deep)), "nested too deeply", "`.globals = FALSE`")

    if (has_data_table) {
      table <- data.table::data.table(x = 1, y = 2)
      mpi.bcast.cmd(cols <- "x")
      cols <- "y"
      expect_identical(mpi_map(1, function(i) names(table[, ..cols])), list("y"))
    }
  })
})

test_that("packages mask each other as on the master, whichever a map needed first", {
  skip_if_not_installed("snow")
  expect_in_job(slaves = 1, {
    library(parallel)
    library(snow, warn.conflicts = FALSE)
    owner <- function(i) environmentName(environment(splitIndices))
    expect_identical(mpi_map(1, owner), list("snow"))
    expect_identical(mpi_map(1, function(i) is.function(nextRNGStream)), list(TRUE))
    expect_identical(mpi_map(1, owner), list("snow"))

    # The slave's own order outlasts a map.
    expect_identical(on_slaves(environmentName(environment(splitIndices))), list("parallel"))
    detach("package:snow")
    library(snow, exclude = "splitIndices", warn.conflicts = FALSE)
    mpi.bcast.cmd({
      detach("package:snow")
      detach("package:parallel")
      library(parallel, include.only = "splitIndices")
      library(snow, warn.conflicts = FALSE)
    })
    expect_identical(mpi_map(1, owner), list("parallel"))
    expect_identical(mpi_map(1, function(i) is.function(nextRNGStream)), list(TRUE))
    expect_identical(on_slaves(exists("nextRNGStream")), list(FALSE))
  })
})
