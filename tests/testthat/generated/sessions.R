# Sessions and tasks from a seed. Each step changes the session, and a map must then give what
# lapply() gives.

# A trait is code that `make`s a part of a session, perhaps code to `drop` it, and code that `read`s
# it in a task. NAME stands for a name of the trait's own, TEXT for that as a string, and VALUE for
# a number that differs at each making.
session_traits <- list(
  named = alist(make = NAME <- VALUE, read = NAME + i),
  computed = alist(
    make = NAME <- VALUE, drop = rm(NAME), read = get0(paste0(TEXT, ""), ifnotfound = "none")
  ),
  in_text = alist(make = NAME <- VALUE, read = eval(str2lang(TEXT))),
  behind_dollar = alist(make = NAME <- VALUE, drop = rm(NAME), read = .GlobalEnv$NAME),
  large = alist(make = NAME <- seq_len(2e4) + VALUE, read = sum(NAME)),
  large_in_place = alist(
    make = if (exists(TEXT)) NAME[[7]] <- VALUE else NAME <- double(2e4),
    read = sum(.GlobalEnv$NAME)
  ),
  shipped = alist(
    make = {
      NAME <- seq_len(2e4) + VALUE
      mpi.bcast.Robj2slave(NAME)
    },
    drop = NAME[[1]] <- 0, read = sum(NAME)
  ),
  environment = alist(
    make = {
      if (!exists(TEXT)) NAME <- list2env(list(ballast = double(5e3)))
      NAME$value <- VALUE
    },
    read = get(paste(TEXT))$value
  ),
  helper = alist(
    make = {
      NAME.rate <- VALUE
      NAME <- function(x) x * NAME.rate
    },
    read = do.call(paste(TEXT), list(i))
  ),
  masking = alist(make = T <- VALUE, drop = rm(T), read = eval(str2lang("T + 1"))), # nolint
  attached = alist(
    make = attach(list(NAME = VALUE), name = TEXT, warn.conflicts = FALSE),
    drop = detach(TEXT), read = get0(TEXT)
  ),
  package = alist(
    make = library(splines), drop = detach("package:splines"),
    read = list(exists("interpSpline"), grep("^package:", search(), value = TRUE))
  ),
  package_on_top = alist(
    make = {
      if ("package:stats4" %in% search()) detach("package:stats4")
      library(stats4)
    },
    drop = detach("package:stats4"), read = class(get(paste("coef")))
  ),
  namespace = alist(make = NAME <- grid::unit(VALUE, "npc"), read = format(.GlobalEnv$NAME)),
  s3 = alist(
    make = format.NAME <- function(x, ...) VALUE, drop = rm(format.NAME),
    read = format(structure(1, class = paste(TEXT)))
  ),
  registered = alist(
    make = .S3method("length", TEXT, function(x) as.integer(VALUE)),
    read = lengths(list(structure(list(), class = TEXT)))
  ),
  s4_method = alist(
    make = {
      setClass(TEXT, representation(id = "numeric"))
      setMethod("length", TEXT, function(x) as.integer(VALUE))
    },
    drop = removeMethod("length", TEXT), read = length(new(TEXT))
  ),
  s4_generic = alist(
    make = {
      if (!isGeneric(TEXT)) setGeneric(TEXT, function(x) standardGeneric(TEXT))
      setMethod(TEXT, "numeric", function(x) x + VALUE)
    },
    read = match.fun(paste(TEXT))(i)
  ),
  reference = alist(
    make = NAME <- setRefClass(TEXT, list(x = "numeric"), methods = list(f = function() x + VALUE)),
    read = new(TEXT, x = i)$f()
  ),
  option = alist(
    make = options(NAME = list(VALUE)), drop = options(NAME = NULL), read = getOption(TEXT)
  ),
  variable = alist(
    make = Sys.setenv(NAME = VALUE), drop = Sys.unsetenv(TEXT), read = Sys.getenv(TEXT, NA)
  ),
  zone = alist(
    make = Sys.setenv(TZ = c("Asia/Tokyo", "Europe/Oslo")[[VALUE %% 2 + 1]]),
    drop = Sys.unsetenv("TZ"), read = format(.POSIXct(0))
  ),
  locale = alist(
    make = Sys.setlocale("LC_COLLATE", c("C", "C.UTF-8")[[VALUE %% 2 + 1]]),
    read = Sys.getlocale("LC_COLLATE")
  ),
  folder = alist(
    make = {
      dir.create(format(VALUE))
      setwd(format(VALUE))
      writeLines(format(VALUE), "data.txt")
    },
    read = readLines("data.txt")
  )
)

fill_in <- function(code, name, value) {
  text <- gsub("TEXT", deparse(name), deparse(code), fixed = TRUE)
  str2lang(paste(gsub("VALUE", value, gsub("NAME", name, text)), collapse = "\n"))
}

# Starts `slaves` of its own at a step that the seed chooses, and kills one at another.
run_session <- function(seed, slaves, steps = 25) {
  set.seed(seed)
  draws <- matrix(sample.int(1e6, 5 * steps), steps)
  starts_at <- draws[[1]] %% 8 + 1
  home <- getwd()
  on.exit(setwd(home))
  made <- reads <- list()
  for (step in seq_len(steps)) {
    draw <- function(k, n) draws[[step, k]] %% n + 1
    for (k in 1:2) {
      trait <- names(session_traits)[[draw(k, length(session_traits))]]
      code <- lapply(session_traits[[trait]], fill_in, paste0(trait, seed), draws[[step, k]])
      drops <- isTRUE(made[[trait]]) && !is.null(code$drop) && draw(3, 2) == 1
      # This trait needs slaves.
      if (trait == "shipped" && step <= starts_at) next
      suppressMessages(eval(if (drops) code$drop else code$make, globalenv()))
      made[[trait]] <- !drops
      reads[[trait]] <- code$read
    }
    if (step < starts_at) next
    if (step == starts_at) mpi.spawn.Rslaves(nslaves = slaves, quiet = TRUE, needlog = FALSE)
    if (draw(4, 4) == 1) mpi.remote.exec(NULL)
    kills <- step == steps - 5
    task <- as.call(c(quote(list), reads[order(draws[step, 5] %% seq_along(reads))]))
    compare_with_lapply(task, draw(5, 3) == 1, kills, sprintf("seed %d, step %d", seed, step))
  }
  mpi.close.Rslaves()
}

compare_with_lapply <- function(task, uses_foreach, kills, info) {
  elements <- seq_len(2 * mpi.comm.size())
  expected <- lapply(elements, as.function(c(formals(function(i) NULL), task), globalenv()))
  if (kills) {
    marker <- tempfile(tmpdir = getwd())
    task <- bquote({
      if (i == 1 && dir.create(.(marker), showWarnings = FALSE)) tools::pskill(Sys.getpid(), 9L)
      .(task)
    })
  }
  warnings <- testthat::capture_warnings(
    values <- if (uses_foreach && requireNamespace("foreach", quietly = TRUE)) {
      registerDoRmpipp()
      eval(bquote(foreach::`%dopar%`(foreach::foreach(i = .(elements)), .(task))), globalenv())
    } else {
      mpi_map(elements, as.function(c(formals(function(i) NULL), task), globalenv()))
    }
  )
  testthat::expect_identical(values, expected, info = info)
  testthat::expect_identical(substr(warnings, 1, 7), rep("Running", kills), info = info)
}
