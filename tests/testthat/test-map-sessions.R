test_that("maps in generated sessions give what lapply() gives", {
  expect_sessions_mirrored(1:2, slaves = 2)
})

test_that("classes, methods and settings follow the master, and a slave's own stay its own", {
  expect_in_job(slaves = 1, {
    as_lapply <- function(f, ...) expect_identical(mpi_map(1:2, f, ...), lapply(1:2, f))
    state <- function() {
      on_slaves(list(
        sort(names(globalenv())), options(), Sys.getenv(), Sys.getlocale(), getwd(), .Random.seed,
        grep("^package:", search(), value = TRUE, invert = TRUE)
      ))
    }
    mpi_setup({
      setClass("Own", representation(x = "numeric"))
      setMethod("length", "Own", function(x) 11L)
      .S3method("format", "kept", function(x, ...) "the slave's")
      options(study.own = "the slave's")
      Sys.setenv(STUDY_OWN = "the slave's")
    })
    mpi_map(1, identity)
    before <- state()

    setClass("Cohort", representation(id = "numeric"))
    setClass("Trial", contains = "Cohort")
    setClassUnion("Maybe", c("Cohort", "NULL"))
    setMethod("length", "Cohort", function(x) length(x@id) * scale)
    setMethod("length", "Trial", function(x) callNextMethod() + 1L)
    setMethod("Arith", c("Cohort", "numeric"), function(e1, e2) callGeneric(e1@id, e2))
    setValidity("Cohort", function(object) if (anyNA(object@id)) "no NA" else TRUE)
    setAs("Cohort", "character", function(from) "converted")
    setMethod("show", "Cohort", function(object) cat("a cohort\n"))
    suppressMessages(setMethod("summary", "Cohort", function(object, ...) "summed up"))
    Account <- setRefClass("Account", list(sum = "numeric"), methods = list(add = function(x) {
      sum <<- sum + x
      invisible(.self)
    }))
    account <- Account$new(sum = 1)
    describe <- function(x) UseMethod("describe")
    .S3method("describe", "default", function(x) scale)
    .S3method("format", "kept", function(x, ...) "the master's")
    .S3method("toString", "loud", toupper)
    scale <- 2L
    trial <- new("Trial", id = c(1, 2, 3))
    classy <- function(i) {
      list(
        length(trial), trial * i, is(NULL, "Maybe"), as(trial, "character"), summary(trial),
        tryCatch(new("Trial", id = NA_real_), error = conditionMessage), capture.output(trial),
        account$copy()$add(i)$sum, Account$new(sum = i)$sum, describe(i),
        toString(structure("a", class = "loud"))
      )
    }
    as_lapply(classy)
    setMethod("length", "Trial", function(x) 0L)
    as_lapply(classy)

    options(study.own = "the master's", study.size = 5, study.code = identity, mc.cores = 7)
    Sys.setenv(STUDY_OWN = "the master's", STUDY = "a=b\nc", OMPI_STUDY = "1", SLURM_STUDY = "1")
    dir.create("elsewhere")
    home <- setwd("elsewhere")
    seen <- mpi_map(1, function(i) {
      list(
        length(new("Own")), format(structure(1, class = "kept")),
        lapply(c("study.own", "study.size", "study.code", "mc.cores"), getOption),
        unname(Sys.getenv(c("STUDY_OWN", "STUDY", "OMPI_STUDY", "SLURM_STUDY"))), getwd()
      )
    })
    own <- "the slave's"
    expected <- list(11L, own, list(own, 5, NULL, NULL), c(own, "a=b\nc", "", ""), getwd())
    expect_identical(seen, list(expected))

    # What a task changes does not reach the next map.
    mpi_map(1, function(i) {
      options(study.size = 0, study.later = 0)
      setwd("..")
      scale <<- 0
      later <<- 0
    })
    later <- 1
    options(study.later = 1)
    as_lapply(function(i) {
      list(options("study.size", "study.later"), getwd(), mget(c("scale", "later"), globalenv()))
    })
    # A variable that a task has made stays, and a map that does not read one leaves it alone.
    mpi.bcast.cmd(unread <- "the slave's")
    unread <- "the master's"
    mpi_map(1, function(i) if (i == 0) unread)
    expect_identical(on_slaves(list(later, unread)), list(list(0, "the slave's")))
    mpi.bcast.cmd({
      options(study.later = NULL)
      rm(later, unread)
    })
    expect_identical(state(), before)
    expect_identical(on_slaves(c(length(new("Own")), isClass("Cohort"))), list(c(11L, 0L)))
    expect_identical(on_slaves(existsMethod("length", "Cohort")), list(FALSE))
    expect_identical(on_slaves(toString(structure("a", class = "loud"))), list("a"))
    mpi.bcast.cmd(setwd(R.home()))
    expect_identical(mpi_map(1, function(i) getwd()), list(normalizePath(R.home())))
    setwd(home)

    own_contrasts <- function(n, ...) contr.sum(n)
    mpi.bcast.cmd(options(digits = 10))
    old <- options(
      contrasts = c("own_contrasts", "contr.poly"), na.action = na.exclude, digits = 3,
      OutDec = ",", scipen = 20, warn = 2
    )
    affected <- function(i) {
      gaps <- lm(Ozone ~ factor(Month), airquality)
      strict <- tryCatch(as.integer("a"), error = function(e) "an error")
      list(coef(gaps), length(resid(gaps)), format(c(exp(1), 1e10)), format(exp(1)), strict)
    }
    values <- list(mpi_map(1, affected), lapply(1, affected))
    options(old)
    expect_identical(values[[1]], values[[2]])
    expect_identical(on_slaves(format(exp(1))), list("2.718281828"))

    seeded <- function(i) {
      set.seed(i)
      c(runif(1), rnorm(1), sample(100, 1))
    }
    mpi.setup.rngstream(1)
    as_lapply(seeded, .seed = FALSE)
    RNGkind("Wichmann-Hill", "Box-Muller")
    as_lapply(function(i) seeded(i)[-2], .seed = FALSE)
    stream <- .Random.seed
    expect_false(anyDuplicated(replicate(2, mpi_map(1, runif, .seed = FALSE))) > 0)
    expect_identical(.Random.seed, stream)
    expect_identical(on_slaves(RNGkind()[[1]]), list("L'Ecuyer-CMRG"))
  })
})

test_that("the slaves have the master's packages, in its order", {
  skip_if_not_installed("snow")
  skip_if_not_installed("pkgload")
  library <- new_job_dir()
  sources <- file.path(new_job_dir(), c("draft", "homebound"))
  for (source in sources) {
    dir.create(file.path(source, "R"), recursive = TRUE)
    fields <- c(Package = basename(source), Version = "1.0", Title = "A", Description = "B")
    write.dcf(t(fields), file.path(source, "DESCRIPTION"))
    writeLines("export(answer)", file.path(source, "NAMESPACE"))
    writeLines("answer <- function(i) 'installed'", file.path(source, "R", "answer.R"))
  }
  refusal <- ".onLoad <- function(...) if (nzchar(Sys.getenv('RMPIPP_SCRIPT'))) stop('not here')"
  writeLines(refusal, file.path(sources[[2]], "R", "load.R"))
  install <- c("CMD", "INSTALL", "--no-test-load", "--no-byte-compile", "-l", library, sources)
  processx::run(file.path(R.home("bin"), "R"), install, env = c("current", R_TESTS = ""))

  data <- list(folder = library, draft = sources[[1]], homebound = "homebound")
  expect_in_job(slaves = 1, data = data, {
    library(parallel)
    library(snow, warn.conflicts = FALSE)
    owner <- function(i) environmentName(environment(splitIndices))
    narrow <- function(i) c("package:parallel" %in% search(), isNamespaceLoaded("snow"))
    expect_identical(mpi_map(1, narrow, .packages = "parallel"), list(c(TRUE, FALSE)))
    expect_says(raised(mpi_map(1, narrow, .packages = "no.such"), "error"), "no.such")
    expect_identical(mpi_map(1, owner), list("snow"))
    detach("package:parallel")
    library(parallel, warn.conflicts = FALSE)
    expect_identical(mpi_map(1, owner), list("parallel"))
    attach(list(splitIndices = sd), name = "above", warn.conflicts = FALSE)
    expect_identical(mpi_map(1, owner), list("stats"))
    detach("above")

    # The slave's own order outlasts a map.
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

    loadNamespace(homebound, lib.loc = folder)
    expect_warning(mpi_map(1:3, identity), "could not load the package homebound.*not here")
    library(basename(draft), lib.loc = folder, character.only = TRUE)
    expect_identical(expect_silent(mpi_map(1, answer)), list("installed"))

    rewrite <- function(text) {
      code <- c("answer <- function(i) hidden()", sprintf("hidden <- function() '%s'", text))
      writeLines(code, file.path(draft, "R", "answer.R"))
    }
    for (text in c("new", "newer")) {
      rewrite(text)
      pkgload::load_all(draft, quiet = TRUE)
      expect_identical(mpi_map(1, answer), list(text))
      both <- function(i) c(hidden(), getExportedValue("draft", "answer")())
      expect_identical(mpi_map(1, both), list(c(text, text)))
    }
    once <- function(i) if (dir.create("marker", showWarnings = FALSE)) quit() else answer()
    expect_warning(expect_identical(mpi_map(1, once), list("newer")), class = "rmpipp_retry")
    pkgload::load_all(draft, quiet = TRUE)
    rewrite("not loaded")
    expect_says(raised(mpi_map(1, answer)), "draft", "load_all() again")
    unlink(draft, recursive = TRUE)
    expect_says(raised(mpi_map(1, answer)), "Every host needs", "`.packages`")
    pkgload::unload("draft")
    library(basename(draft), lib.loc = folder, character.only = TRUE)
    expect_identical(mpi_map(1, answer), list("installed"))
  })
})
