# Registers the class "ticket", whose pointer is alive only where it was made or unpacked.
ticket_code <- quote({
  new_ticket <- function(number) {
    structure(list(number = number, pointer = getLoadedDLLs()$base[["info"]]), class = "ticket")
  }
  number_of <- function(ticket) {
    stopifnot(inherits(ticket, "ticket"), rmpipp:::cpp_is_live_pointer(ticket$pointer))
    ticket$number
  }
  mpi_register_class(
    "ticket",
    pack = function(x) if (number_of(x) == 13) stop("unlucky") else x$number,
    unpack = function(number) if (number == 17) stop("torn") else new_ticket(number)
  )
})

test_that("a registered class is packed at any depth, and the sender's value stays as it is", {
  expect_in_job(slaves = 1, data = list(ticket_code = ticket_code), {
    eval(ticket_code)
    by_bytes <- function(value) {
      rmpipp:::cpp_unpack(unserialize(serialize(rmpipp:::cpp_pack(value, "x", NA), NULL)))
    }
    by_tree <- function(value) mpi.remote.exec(identity, value, simplify = FALSE)[[1]]
    setClass("Holder", list(item = "ANY", names = "ANY"))
    account <- setRefClass("Account", list(item = "ANY"))
    in_env <- function(x) list2env(list(x = x), parent = globalenv())
    # Each puts a value into something, and takes it out again.
    places <- list(
      list = list(function(x) list(1, a = x), function(y) y$a),
      attribute = list(function(x) structure(double(1e4), a = x), function(y) attr(y, "a")),
      slot = list(function(x) new("Holder", item = x), function(y) y@item),
      names_slot = list(function(x) new("Holder", names = x), function(y) y@names),
      field = list(function(x) account$new(item = x), function(y) y$.self$item),
      variable = list(in_env, function(y) y$x),
      parent = list(function(x) new.env(parent = in_env(x)), function(y) get("x", y)),
      of_env = list(function(x) structure(in_env(1), a = x), function(y) attr(y, "a")),
      closure = list(function(x) function() x, function(y) y()),
      dots = list(function(x) (function(...) function() ..2)(1, x), function(y) y()),
      call = list(function(x) call("f", 1, x), function(y) y[[3]]),
      formula = list(function(x) ~x, function(y) environment(y)$x),
      body = list(
        function(x) compiler::cmpfun(as.function(list(call("[[", list(x), 1)), globalenv())),
        function(y) y()
      ),
      default = list(
        function(x) as.function(list(a = list(x), quote(a[[1]])), globalenv()), function(y) y()
      ),
      promise = list(function(x) {
        env <- in_env(1)
        delayedAssign("later", x[[1]], in_env(list(x)), env)
        env
      }, function(y) y$later),
      active = list(function(x) {
        env <- in_env(1)
        makeActiveBinding("now", as.function(list(quote(x)), in_env(x)), env)
        env
      }, function(y) y$now),
      cycle = list(function(x) {
        env <- in_env(x)
        env$other <- in_env(env)
        lockEnvironment(env, bindings = TRUE)
        env
      }, function(y) {
        stopifnot(identical(y$other$x, y), environmentIsLocked(y), bindingIsLocked("x", y))
        y$x
      }),
      table = list(function(x) {
        table <- hashtab()
        table[["a"]] <- x
        table
      }, function(y) y[["a"]])
    )
    set.seed(1)
    routes <- c(as.list(names(places)), replicate(150, sample(names(places), 3), simplify = FALSE))
    for (route in routes) {
      value <- Reduce(function(x, place) place[[1]](x), places[route], new_ticket(7))
      take <- function(value) Reduce(function(y, place) place[[2]](y), rev(places[route]), value)
      expect_no_warning(copies <- list(by_bytes(value), by_tree(value), value))
      numbers <- vapply(copies, function(copy) number_of(take(copy)), 0)
      expect_identical(numbers, c(7, 7, 7), info = toString(route))
    }

    unharmed <- function(ticket = new_ticket(1), code) {
      by_tree(function() ticket)
      list(missing(ticket), substitute(code), number_of(ticket))
    }
    expect_identical(unharmed(code = a + b), list(TRUE, quote(a + b), 1))

    # An object is packed once, and may be reached from its own data.
    packed <- 0
    new_cell <- function(owner) structure(in_env(owner), class = c("fine", "cell"))
    mpi_register_class("cell", function(cell) {
      packed <<- packed + 1
      cell$x
    }, new_cell)
    owner <- in_env(new_ticket(2))
    owner$cell <- new_cell(owner)
    got <- by_bytes(list(owner$cell, owner$cell))
    expect_identical(packed, 1)
    expect_true(identical(got[[1]], got[[2]]) && identical(got[[1]]$x$cell, got[[1]]))
    expect_identical(number_of(got[[1]]$x$x), 2)

    # A class need hold no pointer, its data may keep the class, and S4 subclasses follow.
    mpi_register_class("count", identity, function(count) count + 1)
    expect_identical(by_tree(structure(1, class = "count")), structure(3, class = "count"))
    setClass("Base", list(n = "numeric"))
    setClass("Derived", contains = "Base")
    mpi_register_class("Base", identity, function(x) initialize(x, n = -x@n))
    expect_identical(by_bytes(new("Derived", n = 1)), new("Derived", n = -1))

    error <- raised(by_bytes(list(a = list(new_ticket(13)))), "rmpipp_unshippable")
    expect_says(error, "`x$a[[1]]` has class \"ticket\"", "unlucky")
    error <- raised(by_bytes(list(new_ticket(17), new_ticket(3))), "rmpipp_unshippable")
    expect_says(error, "class \"ticket\"", "torn")
    expect_identical(
      c(error$data, error$value[[1]]$data, number_of(error$value[[2]])), c(17, 17, 3)
    )
    mpi_register_class("cell", identity, identity)
    expect_says(raised(by_bytes(owner)), "class \"cell\"", "that very class")
    mpi_register_class("cell", function(x) list(new_cell(1)), identity)
    expect_error(by_bytes(owner), "nested more than|stack")
    mpi_register_class("cell", function(x) list(out = stdout()), identity)
    expect_says(raised(by_bytes(owner)), "`pack(x$cell)$out` is a connection")

    expect_says(raised(mpi_register_class(c("a", "b"), identity, identity)), "`class` must be")
    expect_says(raised(mpi_register_class("a", "wrap", identity)), "`pack` must be a function")
    expect_says(raised(mpi_register_class("a", identity, function() 1)), "`unpack` must take")
    expect_says(raised(mpi_register_class("a", identity)), "Give all")
  })
})

test_that("a class that the master has registered travels both ways, also after a restart", {
  for (mode in c("supervised", "direct")) {
    expect_in_job(mode = mode, data = list(ticket_code = ticket_code, mode = mode), {
      eval(ticket_code)
      mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE)
      numbers <- function(tickets) unname(vapply(tickets, number_of, 0))
      mpi.bcast.Robj2slave(new_ticket)
      expect_identical(numbers(mpi.remote.exec(new_ticket, 4, simplify = FALSE)), c(4, 4))
      ticket <- new_ticket(5)
      mpi.bcast.Robj2slave(ticket)
      mpi.bcast.Robj2slave(number_of)
      expect_identical(on_slaves(number_of(ticket)), list(5, 5))
      tickets <- lapply(1:4, new_ticket)
      expect_identical(numbers(mpi.parLapply(tickets, identity)), c(1, 2, 3, 4))
      expect_identical(
        mpi_map(tickets, function(x) number_of(x) + number_of(ticket)), list(6, 7, 8, 9)
      )
      mpi.bcast.cmd(mpi.gather.Robj(list(mpi.bcast.Robj()), simplify = FALSE))
      mpi.bcast.Robj(ticket)
      gathered <- mpi.gather.Robj(list(ticket), simplify = FALSE)
      expect_identical(numbers(lapply(gathered, `[[`, 1)), c(5, 5, 5))

      # A later class, whose functions name a package's function and a variable.
      library(tools)
      suffix <- "!"
      mpi_register_class(
        "word", function(x) x$text, function(text) paste0(toTitleCase(text), suffix)
      )
      made <- function() on_slaves(structure(list(text = "hi"), class = "word"))
      expect_identical(made(), list("Hi!", "Hi!"))
      word <- structure(list(text = "ho"), class = "word")
      expect_identical(
        unname(mpi.remote.exec(identity, word, simplify = FALSE)), list("Ho!", "Ho!")
      )

      expect_warning(
        values <- mpi_map(1:40, function(i) new_ticket(i), .on_error = "collect"), "Elements 13,17"
      )
      expect_identical(numbers(values[-c(13, 17)]), as.double(1:40)[-c(13, 17)])
      expect_match(values[[13]], "`result[[13]]` has class \"ticket\"", fixed = TRUE)
      expect_identical(attr(values[[17]], "condition")$data, 17L)
      error <- raised(mpi.remote.exec(new_ticket, 17), "rmpipp_unshippable")
      expect_says(error, "result of slave 1", "\"ticket\"", "torn")
      expect_says(raised(mpi.remote.exec(new_ticket, 13), "rmpipp_unshippable"), "unlucky")
      expect_says(raised(mpi.remote.exec(identity, new_ticket(17))), "Slave 1", "torn")
      expect_says(raised(mpi_map(lapply(12:13, new_ticket), class)), "`X[[2]]` has class")
      ticket <- new_ticket(13)
      raised(mpi.bcast.Robj2slave(ticket), "rmpipp_unshippable")

      on_slaves(rm(list = setdiff(ls(all.names = TRUE), c("ticket", "number_of"))))
      if (mode == "supervised") {
        raised(on_slaves(tools::pskill(Sys.getpid(), tools::SIGKILL)), "rmpipp_slave_died")
      }
      expect_identical(on_slaves(number_of(ticket)), list(5, 5))
      expect_identical(made(), list("Hi!", "Hi!"))
    })
  }
})

test_that("without a master, a rank learns a class from its first object", {
  for (check in c("TRUE", "FALSE")) {
    data <- list(ticket_code = ticket_code)
    expect_in_job(ranks = 2, data = data, env = c(RMPIPP_CHECK = check), {
      is_first <- mpi.comm.rank(0) == 0
      if (is_first) eval(ticket_code)
      ticket <- mpi.bcast.Robj(if (is_first) new_ticket(3), comm = 0)
      if (is_first) {
        expect_identical(number_of(mpi.recv.Robj(1, 0, 0)[[1]]), 3)
      } else {
        expect_true(rmpipp:::cpp_is_live_pointer(ticket$pointer))
        expect_no_warning(mpi.send.Robj(list(ticket), 0, 0, 0))
      }
    })
  }
})

test_that("a call warns of pointers once, however many values it moves", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("foreach")
  expect_in_job(slaves = 2, {
    count <- function(code) sum(grepl("is an external pointer", capture_warnings(code)))
    pointer <- function(...) getLoadedDLLs()$base[["info"]]
    mpi.bcast.Robj2slave(pointer)
    `%dopar%` <- foreach::`%dopar%`
    registerDoRmpipp()
    cluster <- mpi_cluster()
    for (again in 1:2) {
      expect_identical(count(mpi_map(1:30, pointer)), 1L)
      expect_identical(count(mpi_map(lapply(1:30, pointer), pointer)), 1L)
      expect_identical(count(mpi.applyLB(1:30, pointer)), 1L)
      expect_identical(count(mpi.remote.exec(pointer())), 1L)
      expect_identical(count(foreach::foreach(i = 1:30) %dopar% pointer()), 1L)
      expect_identical(count(parallel::clusterApplyLB(cluster, 1:30, pointer)), 1L)
    }
    expect_identical(count(for (i in 1:3) mpi.remote.exec(pointer())), 3L)
    pieces <- lapply(1:2, pointer)
    expect_identical(count(mpi.scatter.Robj2slave(pieces)), 1L)

    fit <- function(i) lme4::lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy[-i, ])
    expect_lte(count(fits <- mpi_map(1:6, fit)), 1L)
    expect_equal(predict(fits[[6]]), predict(fit(6)))
  })
})
