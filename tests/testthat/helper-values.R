# R values for the tests of shipping: awkward ones, and random ones.

awkward_values <- function() {
  latin1 <- iconv("na\u00efve", "UTF-8", "latin1")
  bytes <- `Encoding<-`("\xff\xfe", "bytes")
  list(
    null = NULL,
    empty = list(logical(), integer(), double(), complex(), character(), raw(), list()),
    specials = c(NA, NaN, Inf, -Inf, -0, 1 / 3, .Machine$double.xmin),
    missing = list(NA, NA_integer_, NA_character_, NA_complex_),
    text = c("na\u00efve", latin1, bytes, NA, "NA", "", strrep("long", 1e4)),
    raw = as.raw(0:255),
    odd_names = stats::setNames(1:3, c(NA, "", "a")),
    nested_names = stats::setNames(1:2, c(a = "x", b = "y")),
    records = list(list(a = 1, b = 2), c(a = 1, b = 2), list(a = list(a = 1), b = 3)),
    matrix = matrix(1:6, 2, dimnames = list(rows = c("r", "s"), NULL)),
    blank_dimnames = matrix(1:4, 2, dimnames = list(NULL, NULL)),
    no_rows = matrix(0, 0, 3, dimnames = list(NULL, c("a", "b", "c"))),
    named_matrix = structure(1:4, dim = c(x = 2L, y = 2L), names = letters[1:4]),
    table = table(c("a", "b", "a")),
    series = list(stats::ts(1:24, start = 2000, frequency = 12), datasets::EuStockMarkets),
    commented = `comment<-`(1:3, "note"),
    picked_rows = lapply(list(1, 1:2, 1:3, 2:9, c(1, 2, 3)), function(i) datasets::cars[i, ]),
    sorted_rows = structure(list(a = 1:3), class = "data.frame", row.names = sort(c(3L, 1L, 2L))),
    frames = list(datasets::iris, datasets::mtcars, datasets::iris[1:5, ], data.frame()),
    times = list(as.Date("2020-02-29"), as.POSIXlt("2020-02-29 12:00", tz = "UTC")),
    code = list(quote(x), quote(f(x, y = 2)[, 1]), expression(a, 1), formals(lapply), sum, `if`),
    pairlist_matrix = structure(pairlist(1, 2), dim = 1:2),
    formula = stats::as.formula("y ~ x + log(z)", globalenv()),
    environments = list(globalenv(), baseenv(), emptyenv(), asNamespace("stats")),
    compiled = stats::sd,
    s4_bit = list(asS4(1:3), asS4(list(a = 1))),
    s4 = methods::getClass("numeric")@contains,
    compact = list(1:10, 1:1e5, as.character(1:1e3), sort(c(3, 1, 2) + rep(0, 999)))
  )
}

# By type. R shows its users no "char" and no "promise", so those are inside `list` and `...`.
one_of_each_type <- function() {
  dots <- at_top_level((function(...) {
    ..1
    get("...")
  })(1 + 1, stop("not now")))
  from_words <- function(...) {
    header <- serialize(NULL, NULL, version = 2)[1:14]
    unserialize(c(header, writeBin(as.integer(c(...)), raw(), endian = "big")))
  }
  list(
    `NULL` = NULL, symbol = quote(x), pairlist = pairlist(a = 1), closure = stats::sd,
    environment = list2env(list(a = 1), parent = emptyenv()), language = quote(f(x)),
    special = `if`, builtin = sum, logical = NA, integer = 1L, double = 1, complex = 1i,
    character = "a", ... = dots, list = from_words(19, 1, 9, 0), expression = expression(a),
    bytecode = compiler::compile(quote(f(x) + 1)), externalptr = methods::new("externalptr"),
    weakref = from_words(23), raw = raw(1), S4 = methods::getClass("numeric")@contains[[1]]
  )
}

# "Zurich" with an umlaut, in UTF-8 and in Latin-1, and unmarked as read.csv() gives it.
unmarked_text <- function() {
  spell <- function(umlaut) rawToChar(c(charToRaw("Z"), as.raw(umlaut), charToRaw("rich")))
  c(spell(c(0xc3, 0xbc)), spell(0xfc))
}

# The name of a Latin-1 locale that works for the rest of the test, also in the jobs that it starts.
latin1_locale <- function(frame = parent.frame()) {
  folder <- file.path(tempdir(), "locales")
  if (dir.create(folder, showWarnings = FALSE)) {
    system2("localedef", c("-i en_US -f ISO-8859-1", shQuote(file.path(folder, "en_US.latin1"))))
  }
  testthat::skip_if_not(dir.exists(file.path(folder, "en_US.latin1")), "needs the package locales")
  withr::local_envvar(LOCPATH = paste0(folder, ":/usr/lib/locale"), .local_envir = frame)
  "en_US.latin1"
}

random_strings <- function(n) {
  latin1 <- iconv("\u00e9t\u00e9", "UTF-8", "latin1")
  sample(c(letters, NA, "", "\u4e16\u754c", latin1, paste0("s", sample(1e4, 5))), n, TRUE)
}

random_atomic <- function(n) {
  switch(sample(8, 1),
    sample(c(TRUE, FALSE, NA), n, TRUE),
    sample(c(-5:5, NA), n, TRUE),
    sample(c(stats::rnorm(5), NA, NaN, Inf), n, TRUE),
    complex(real = stats::runif(n), imaginary = stats::runif(n)),
    as.raw(sample(0:255, n, TRUE)),
    random_strings(n),
    factor(sample(c("lo", "hi", NA), n, TRUE)),
    seq_len(n)
  )
}

decorate <- function(value, depth) {
  n <- length(value)
  switch(sample(8, 1),
    names(value) <- random_strings(n),
    names(value) <- letters[seq_len(n)],
    dim(value) <- n,
    attributes(value) <- list(dim = c(1L, n), dimnames = list("row", random_strings(n))),
    attr(value, "extra") <- random_value(depth - 1),
    class(value) <- "thing"
  )
  value
}

random_value <- function(depth = 4) {
  children <- function() lapply(seq_len(sample(0:4, 1)), function(i) random_value(depth - 1))
  switch(if (depth > 0) sample(9, 1, prob = c(1, 1, 6, 1, 1, 1, 1, 1, 1)) else 1,
    decorate(random_atomic(sample(c(0:3, 40), 1)), depth),
    sample(list(NULL, quote(x), globalenv(), sum), 1)[[1]],
    decorate(children(), depth),
    as.call(c(quote(f), children())),
    as.pairlist(children()),
    as.expression(children()),
    data.frame(a = random_atomic(7), b = random_strings(7)),
    as.function(list(x = 1, call("list", random_value(depth - 1))), globalenv()),
    stats::ts(stats::runif(5))
  )
}

# Stricter than identical(), which overlooks the order of attributes, encodings and the sign of 0.
exactly_same <- function(x, y) {
  identical(x, y, num.eq = FALSE, single.NA = FALSE, attrib.as.set = FALSE) &&
    identical(serialize(x, NULL, version = 2), serialize(y, NULL, version = 2))
}

# Evaluates `code` so that the closures it makes do not capture the test's environments.
at_top_level <- function(code) eval(substitute(code), new.env(parent = globalenv()))

# Changes, cuts off or drops bytes at a random place.
damage <- function(bytes) {
  at <- sample(length(bytes), 1)
  element <- attr(bytes, "element")
  switch(sample(4, 1),
    bytes[[at]] <- xor(bytes[[at]], as.raw(2^sample(0:7, 1))),
    bytes[[at]] <- xor(bytes[[at]], as.raw(sample(255, 1))),
    bytes <- bytes[seq_len(at - 1)],
    bytes <- bytes[-at]
  )
  structure(bytes, element = element)
}
