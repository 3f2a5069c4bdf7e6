refused_path <- function(value, name = "x") {
  paths <- lapply(c(TRUE, FALSE), function(tree) {
    tryCatch(round_trip(value, tree, name = name), rmpipp_unshippable = function(e) e$path)
  })
  unlist(unique(paths))
}

warnings_of <- function(value) testthat::capture_warnings(round_trip(value, name = "x"))

test_that("a connection among the values is refused by its path", {
  log <- withr::local_connection(rawConnection(raw(), "w"))
  holder <- methods::setClass("Holder", list(item = "ANY"), where = new.env())
  expect_identical(refused_path(log), "x")
  expect_identical(refused_path(stdout()), "x")
  expect_identical(refused_path(list(a = 1, log = log), "settings"), "settings$log")
  expect_identical(refused_path(list(1, list(`my log` = log))), "x[[2]]$\"my log\"")
  expect_identical(refused_path(structure(1, sink = log)), "attr(x, \"sink\")")
  expect_identical(refused_path(list2env(list(log = log), parent = emptyenv())), "x$log")
  expect_identical(refused_path(holder(item = list(log))), "x@item[[1]]")
  table <- utils::hashtab()
  table[["log"]] <- log
  expect_identical(refused_path(table), "x$log")
  expect_identical(refused_path(call("cat", file = log)), "x$file")
  expect_identical(refused_path(list(n = 1, settings = list(log = log)), ""), "settings$log")
  expect_identical(refused_path(list(quote(f), 1, list(log = log)), ""), "..2$log")
})

test_that("a closed connection is only a number, also once another has taken that", {
  closed <- rawConnection(raw(), "w")
  close(closed)
  expect_length(warnings_of(list(closed)), 0)
  successor <- withr::local_connection(rawConnection(raw(), "w"))
  expect_equal(as.integer(successor), as.integer(closed))
  expect_identical(refused_path(list(closed, successor)), "x[[2]]")
})

test_that("a captured connection gives one warning, unless it is also given", {
  log <- withr::local_connection(rawConnection(raw(), "w"))
  writer <- at_top_level(function(con) function() cat("", file = con))(log)
  found <- warnings_of(list(f = writer, g = writer))
  expect_length(found, 1)
  expect_match(found, "`environment(x$f)$con` is a connection", fixed = TRUE)
  expect_identical(refused_path(list(writer, environment(writer))), "x[[2]]$con")

  formula <- stats::as.formula("y ~ x", environment(writer))
  expect_match(warnings_of(formula), "attr(x, \".Environment\")$con", fixed = TRUE)
})

test_that("live external pointers give one warning, and dead ones none", {
  pointers <- list(a = encode(1, TRUE, ""), b = encode(2, TRUE, ""))
  found <- warnings_of(pointers)
  expect_length(found, 1)
  expect_match(found, "`x\\$a` is an external pointer.*1 more")
  expect_length(warnings_of(unserialize(serialize(pointers, NULL))), 0)
})

test_that("a data.table arrives without a warning, ready to be changed by reference", {
  skip_if_not_installed("data.table")
  table <- data.table::data.table(a = 1:3, key = "a")
  holder <- methods::setClass("TableHolder", list(item = "ANY"), where = new.env())
  locked <- list2env(list(table = table), parent = emptyenv())
  lockEnvironment(locked, bindings = TRUE)
  keeper <- at_top_level(function(table) function() table)(table)
  hashed <- utils::hashtab()
  hashed[[1]] <- table
  for (tree in c(TRUE, FALSE)) {
    expect_silent(bare <- round_trip(table, tree))
    expect_true(identical(bare, table))
    got <- round_trip(list(list(table), holder(item = table), locked, keeper, hashed), tree)
    copies <- list(bare, got[[1]][[1]], got[[2]]@item, got[[3]]$table, got[[4]](), got[[5]][[1]])
    for (copy in copies) {
      data.table::set(copy, j = "b", value = 4:6)
      expect_identical(as.list(copy)[c("a", "b")], list(a = 1:3, b = 4:6))
      expect_identical(data.table::key(copy), "a")
    }
    expect_named(got[[4]](), c("a", "b"))
    expect_true(bindingIsLocked("table", got[[3]]))
  }
})

test_that("the definition of a reference class holds no pointer worth a warning", {
  account <- methods::setRefClass("Account", list(balance = "numeric"), where = globalenv())
  withr::defer(methods::removeClass("Account", globalenv()))
  expect_length(warnings_of(account$new(balance = 1)), 0)
})

test_that("the promises that a closure mentions are forced, and no others", {
  withr::defer(rm("forced", envir = globalenv()))
  forced_by_shipping <- function(code) {
    assign("forced", character(), globalenv())
    note <- function(name, value = 1) {
      assign("forced", c(get("forced", globalenv()), name), globalenv())
      value
    }
    environment(note) <- globalenv()
    round_trip(eval(substitute(code), list(note = note), globalenv()))
    sort(get("forced", globalenv()))
  }
  expect_forces <- function(names, ...) expect_identical(forced_by_shipping(...), names)

  expect_forces("a", (function(a, b) function() a)(note("a"), note("b")))
  expect_forces("b", (function(a, b) function(a, k = b) a)(note("a"), note("b")))
  expect_forces("a", (function(a, b) function() list(a$b, function(b) b))(note("a"), note("b")))
  expect_forces(c("a", "b"), (function(...) function() sum(...))(note("a"), note("b")))
  expect_forces("a", (function(...) function() ..1)(note("a")))
  expect_forces("a", (function(...) (function(...) function() c(...))(...))(note("a")))
  expect_forces("a", (function(a) function() c(a, a))(stop(note("a"))))
  expect_forces(character(), (function(...) function(...) sum(...))(note("a")))
  expect_forces("a", (function(a) (function() function() a)())(note("a")))
  expect_forces("a", (function(f) function() f())((function(a) function() a)(note("a"))))
  expect_forces("a", list2env(list(f = (function(a) function() a)(note("a"))), NULL, emptyenv()))
  expect_forces(character(), (function(a) environment())(note("a")))
  expect_forces("a", (function(a, b) a ~ x)(note("a"), note("b")))
  expect_forces("f", (function(`f<-`) function(x) f(x) <- 1)(note("f")))

  expect_forces("f", (function(f, g) function() c(sapply(1, "f"), "g"))(note("f"), note("g")))
  expect_forces("a", (function(a, b) {
    code <- quote(a + 1)
    function() eval(code)
  })(note("a"), note("b")))

  # Helpers and formulas beside the closure count only if it leads to them.
  expect_forces(c("a", "b"), (function(a, b, c, d) {
    used <- list(function() c(a, used, model))
    model <- ~b
    unused <- list(function() d, ~d)
    function() used
  })(note("a"), note("b"), 1, note("d")))
  expect_forces("a", (function(given) (function(a) environment())(given))(note("a")))

  # Code that looks names up gets the arguments that are mere names, and runs no others.
  expect_forces("a", {
    by_name <- function(a, b) function() get(letters[[1]])
    (function(given) by_name(given, note("b")))(note("a"))
  })
})

test_that("a promise that fails, a missing argument and an active binding are left alone", {
  lazy <- at_top_level((function(bad, absent) {
    makeActiveBinding("active", function() stop("touched"), environment())
    function(use) if (use) c(bad, absent, active) else "fine"
  })(stop("not now")))
  copy <- round_trip(lazy)
  expect_identical(copy(FALSE), "fine")
  expect_error(suppressWarnings(copy(TRUE)), "not now")
  expect_silent(round_trip(lazy))
})

test_that("a function that has been shipped can be shipped again, with its arguments' values", {
  keep <- at_top_level(function(a, ..., b = a + 1) function() list(a, b, ...))
  expect_identical(round_trip(round_trip(keep(0 + 1, 1 + 2, k = 4)))(), list(1, 2, 3, k = 4))
})
