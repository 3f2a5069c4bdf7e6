test_that("awkward values survive both formats, wherever their parts land", {
  values <- awkward_values()
  for (threshold in c(1, 65536)) {
    local_segment_threshold(threshold)
    for (landing in c("heap", "vector", "mapped")) {
      same <- vapply(values, function(x) exactly_same(round_trip(x, TRUE, landing), x), NA)
      expect_identical(names(which(!same)), character())
    }
    expect_true(exactly_same(round_trip(values, tree = FALSE), values))
  }
})

test_that("random nested values survive with tiny segments", {
  withr::local_seed(1)
  local_segment_threshold(8)
  survives <- function(i) {
    value <- random_value()
    landing <- sample(c("heap", "vector", "mapped"), 1)
    exactly_same(round_trip(value, TRUE, landing), value) &&
      exactly_same(round_trip(value, FALSE), value)
  }
  expect_identical(which(!vapply(1:500, survives, NA)), integer())
})

test_that("the plain format is R's own, in both directions", {
  local_segment_threshold(16)
  values <- awkward_values()
  expect_identical(unlist(encoded_parts(values, FALSE)), serialize(values, NULL, xdr = FALSE))
  for (version in 2:3) {
    bytes <- serialize(values, NULL, version = version)
    expect_identical(decode_parts(list(bytes), FALSE), values)
    expect_identical(decode_parts(split(bytes, seq_along(bytes) %/% 999), FALSE), values)
  }
})

test_that("every type that R can serialize arrives, with no warning", {
  values <- one_of_each_type()
  expect_setequal(names(values), vapply(values, typeof, ""))
  by_r <- function(value) unserialize(serialize(value, NULL))
  for (tree in c(TRUE, FALSE)) {
    expect_silent(copies <- lapply(values, function(value) round_trip(list(value), tree)))
    same <- mapply(function(copy, value) {
      identical(serialize(copy, NULL, version = 2), serialize(by_r(list(value)), NULL, version = 2))
    }, copies, values)
    expect_identical(names(which(!same)), character())
  }
})

test_that("a hash table works after the journey, whatever its keys", {
  for (tree in c(TRUE, FALSE)) {
    table <- utils::hashtab()
    keys <- list("a", 1:3, quote(x), list(NULL), sum, NULL)
    for (i in seq_along(keys)) utils::sethash(table, keys[[i]], i)
    table[["self"]] <- table
    by_address <- utils::hashtab("address")
    key <- new.env(parent = emptyenv())
    by_address[[key]] <- "found"
    expect_silent(copy <- round_trip(list(table, by_address, key), tree))
    expect_identical(lapply(keys, utils::gethash, h = copy[[1]][["self"]]), as.list(1:6))
    expect_identical(copy[[2]][[copy[[3]]]], "found")
  }
})

test_that("R itself judges a type or a version that the check does not know", {
  bytes <- serialize(list(1), NULL, version = 2)
  for (case in list(list(at = 26, says = "unknown type 99"), list(at = 6, says = "version 99"))) {
    later <- replace(bytes, case$at, as.raw(99))
    expect_error(decode_parts(list(later), FALSE), case$says, class = "rmpipp_error")
  }
})

test_that("text that is read in another locale means what it does to R's own reader", {
  latin1 <- latin1_locale()
  in_locale <- function(locale, code) withr::with_locale(c(LC_CTYPE = locale), code)
  for (from in c("C.UTF-8", "C", latin1)) {
    for (to in c("C.UTF-8", "C", latin1)) {
      sent <- in_locale(from, {
        text <- c(unmarked_text(), awkward_values()$text)
        symbols <- lapply(unmarked_text(), as.name)
        value <- list(text, stats::setNames(text, text), factor(text[1:2], text[1:2]), symbols)
        attr(value, text[[1]]) <- as.call(stats::setNames(symbols, c("", text[[1]])))
        list(ours = encode(value, TRUE, "x"), by_r = serialize(value, NULL))
      })
      same <- in_locale(to, suppressWarnings(
        identical(decode(sent$ours, "heap"), unserialize(sent$by_r))
      ))
      expect_true(same, label = paste("from", from, "to", to))
    }
  }
})

test_that("row names stay automatic and sequences stay compact", {
  expect_identical(.row_names_info(round_trip(iris)), -150L)
  expect_identical(.row_names_info(round_trip(iris[1:5, ])), .row_names_info(iris[1:5, ]))
  expect_lt(sum(lengths(encoded_parts(list(1:1e9)))), 500)
  expect_identical(round_trip(list(1:1e9))[[1]][[1e9]], 1000000000L)
})

test_that("a repeated string travels once", {
  expect_lt(sum(lengths(encoded_parts(rep(strrep("x", 1000), 1000)))), 6000)
})

test_that("records that share their names can be renamed one by one", {
  records <- round_trip(list(c(a = 1), c(a = 2)))
  names(records[[1]])[[1]] <- "b"
  expect_identical(records, list(c(b = 1), c(a = 2)))
})

test_that("environments stay shared, and may hold themselves", {
  copy <- round_trip(at_top_level({
    count <- 0
    self <- environment()
    list(add = function() count <<- count + 1, box = structure(1, home = self))
  }))
  copy$add()
  expect_identical(attr(copy$box, "home")$self$count, 1)
})

test_that("large vectors are parts of their own, also in closures and S4 objects", {
  big <- runif(1e4)
  holder <- at_top_level(function(data) function() NULL)(big)
  environment(holder)$data
  box <- methods::setClass("Box", list(content = "numeric"), where = new.env())
  for (value in list(list(big), holder, box(content = big))) {
    expect_true(80000 %in% lengths(encoded_parts(value, TRUE)))
    expect_true(80000 %in% lengths(encoded_parts(value, FALSE)))
  }
})

test_that("a borrowed vector is safe from changes and from the collector", {
  for (tree in c(TRUE, FALSE)) {
    home <- at_top_level(environment())
    home$x <- rep(1, 1e5)
    x <- rep(2, 1e5)
    payload <- encode(list(home, x), tree, "x")
    evalq(x[[1]] <- 0, home)
    x[[1]] <- 0
    gc()
    copy <- decode(payload, "vector")
    expect_identical(c(sum(copy[[1]]$x), sum(copy[[2]])), c(1e5, 2e5))
  }
})

test_that("neither side has to copy a vector to change it afterwards", {
  skip_if_not(capabilities("profmem"))
  x <- runif(1e5)
  copy <- decode(encode(x, TRUE, "x"), "vector")
  before <- c(tracemem(x), tracemem(copy))
  x[[1]] <- 0
  copy[[1]] <- 0
  expect_identical(c(tracemem(x), tracemem(copy)), before)
})

test_that("mapped vectors are read in place, and released by the collector", {
  gc()
  before <- mapped_bytes()
  sent <- list(m = matrix(runif(1e6), 1e3), d = data.frame(i = sample(1e5), l = NA, r = raw(1e5)))
  mapped <- round_trip(sent, landing = "mapped")
  expect_identical(mapped_bytes() - before, 8e6 + 9e5)

  use <- function(x) list(sum(x$m), colSums(x$m), x$m %*% rep(1, 1e3), sum(x$d$i), x$m[[7]])
  expected <- use(sent)
  cells <- gc(reset = TRUE)["Vcells", "used"]
  found <- use(mapped)
  expect_lt(gc()["Vcells", "max used"] - cells, 5e5)
  expect_identical(found, expected)
  expect_identical(unserialize(serialize(mapped, NULL)), sent)

  changed <- mapped$m
  changed[[1]] <- -1
  expect_identical(mapped, sent)
  mapped <- NULL
  gc()
  expect_identical(mapped_bytes(), before)
})

test_that("nesting has a limit", {
  nest <- function(levels, wrap) Reduce(function(inner, i) wrap(inner), seq_len(levels), 1)
  in_environment <- function(inner) list2env(list(inner = inner), parent = emptyenv())
  for (wrap in list(list, function(inner) call("f", inner), in_environment)) {
    for (tree in c(TRUE, FALSE)) {
      expect_length(round_trip(list(nest(4990, wrap)), tree), 1)
      expect_error(round_trip(nest(2e4, wrap), tree), "more than 5000", class = "rmpipp_error")
    }
  }
})

test_that("a vector that does not fit into memory fails without R's handlers", {
  seen <- FALSE
  expect_false(withCallingHandlers(can_allocate(2^50), error = function(e) seen <<- TRUE))
  expect_false(seen)
  expect_true(can_allocate(2^20))
})

test_that("any damage to a skeleton or a stream is noticed", {
  withr::local_seed(2)
  is_noticed <- function(i) {
    parts <- encoded_parts(random_value())
    at <- sample(length(parts), 1)
    parts[[at]] <- damage(parts[[at]])
    inherits(tryCatch(decode_parts(parts, TRUE), error = identity), "rmpipp_error")
  }
  expect_identical(which(!vapply(1:300, is_noticed, NA)), integer())
})

test_that("missing, spare and misfitting segments are noticed", {
  local_segment_threshold(8)
  parts <- encoded_parts(list(c(1, 2), c("a", "b")))
  beyond_pool <- replace(parts[[3]], 4, as.raw(127))
  faulty <- list(
    list(), parts[-1], parts[-3], parts[c(1, 3, 2)], parts[c(1:3, 3)],
    replace(parts, 3, list(beyond_pool))
  )
  for (each in faulty) expect_error(decode_parts(each, TRUE), "damaged", class = "rmpipp_error")
})

test_that("damaged plain bytes never crash R or ask for much memory", {
  withr::local_seed(3)
  complaint <- function(i) {
    bytes <- damage(serialize(random_value(), NULL, xdr = i %% 2 == 0))
    outcome <- try(suppressWarnings(decode_parts(list(bytes), FALSE)), silent = TRUE)
    if (inherits(outcome, "try-error")) as.character(outcome) else ""
  }
  complaints <- vapply(1:300, complaint, "")
  expect_gt(sum(grepl("damaged", complaints, useBytes = TRUE)), 150)
  expect_false(any(grepl("allocate", complaints, useBytes = TRUE)))

  giant <- replace(serialize(c(1, 2), NULL, version = 2), 19, as.raw(127))
  expect_error(decode_parts(list(giant), FALSE), "longer than the message")

  # R looks up the type of an ALTREP vector in a table. It follows the name of the class's package.
  compact <- serialize(1:10, NULL)
  type <- grepRaw("base", compact) + 16L + 0:3
  expect_identical(readBin(compact[type], 0L, endian = "big"), 13L)
  expect_error(decode_parts(list(replace(compact, type[[1]], as.raw(192))), FALSE), "damaged")
})
