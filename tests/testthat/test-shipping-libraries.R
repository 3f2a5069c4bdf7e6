test_that("compiled functions work on the slaves, and their library goes there once", {
  skip_if_not_installed("RcppArmadillo")
  # Optimising would take longer than the test does.
  makevars <- withr::local_tempfile(lines = sprintf("CXX%sFLAGS = -O0", c("", 11, 14, 17, 20)))
  expect_in_job(slaves = 2, env = c(R_MAKEVARS_USER = makevars), limit = 300, {
    compile <- function(factor) {
      writeLines(con = "scale.cpp", c(
        "#include <Rcpp/Lightest>",
        "// [[Rcpp::export]]",
        sprintf("double scaled(double x) { return %d * x; }", factor),
        "// [[Rcpp::export]]",
        sprintf("SEXP box(double x) { return Rcpp::XPtr<double>(new double(%d * x)); }", factor),
        "// [[Rcpp::export]]",
        sprintf("double unbox(SEXP box) { return *Rcpp::XPtr<double>(box) / %d; }", factor)
      ))
      Rcpp::sourceCpp("scale.cpp", rebuild = TRUE)
    }
    libraries <- function() on_slaves(sum(startsWith(names(getLoadedDLLs()), "sourceCpp")))
    compile(2)
    expect_identical(vapply(1:5, scaled, 0), c(2, 4, 6, 8, 10))
    expect_no_warning(values <- mpi_map(1:4, function(i) scaled(i) + unbox(box(i))))
    expect_identical(values, list(3, 6, 9, 12))
    expect_identical(mpi.parSapply(1:3, scaled), c(2, 4, 6))
    inside <- list(list(scaled), local({
      own <- scaled
      function(x) own(x) + 1
    }))
    mpi.bcast.Robj2slave(inside)
    expect_identical(on_slaves(inside[[1]][[1]](1) + inside[[2]](1)), list(5, 5))
    expect_identical(on_slaves(inside[[1]][[1]]), list(scaled, scaled))
    expect_identical(libraries(), list(1L, 1L))
    size <- function(value) length(serialize(value, NULL))
    expect_lt(size(rmpipp:::cpp_pack(scaled, "x", 1L)), 2000)
    in_message <- function(value) length(serialize(rmpipp:::cpp_pack(value, "x", NA), NULL))
    expect_gt(in_message(scaled), 10000)
    expect_lt(in_message(list(scaled, box, unbox)), in_message(scaled) + 3000)

    new_box <- function(x) structure(list(box(x)), class = "box")
    mpi_register_class("box", function(x) unbox(x[[1]]), new_box)
    expect_identical(mpi_map(list(new_box(4)), function(x) unbox(x[[1]])), list(4))
    expect_identical(unbox(mpi_map(6, function(x) new_box(x))[[1]][[1]]), 6)

    gc() # The boxes' finalizer is in the library that is about to be unloaded.
    compile(3)
    expect_identical(mpi_map(1:2, function(i) scaled(i)), list(3, 6))
    expect_identical(mpi_map(list(new_box(4)), function(x) unbox(x[[1]])), list(4))
    expect_identical(unbox(mpi_map(6, function(x) new_box(x))[[1]][[1]]), 6)
    mpi.bcast.Robj2slave(scaled)
    unlink(dir(tempdir(), "^sourceCpp", full.names = TRUE), recursive = TRUE)
    raised(on_slaves(tools::pskill(Sys.getpid(), tools::SIGKILL)), "rmpipp_slave_died")
    expect_identical(on_slaves(c(scaled(1), inside[[2]](1))), list(c(3, 3), c(3, 3)))
    expect_identical(on_slaves(inside[[1]][[1]])[[1]](1), 2)

    Rcpp::cppFunction(
      "arma::vec solved(arma::mat a, arma::vec b) { return arma::solve(a, b); }",
      depends = "RcppArmadillo"
    )
    mpi.bcast.cmd(mpi.send.Robj(mpi.bcast.Robj()(diag(2) * 2, c(2, 4)), 0, 1))
    mpi.bcast.Robj(solved)
    expect_equal(c(mpi.recv.Robj(1, 1), mpi.recv.Robj(2, 1)), c(1, 2, 1, 2))

    # A library that needs a symbol which only the master has.
    writeLines("void *provided(void *x) { return x; }", "provider.c")
    writeLines("void *provided(void *); void *user(void *x) { return provided(x); }", "user.c")
    for (file in c("provider.c", "user.c")) tools::Rcmd(c("SHLIB", file), stdout = FALSE)
    dyn.load("provider.so", local = FALSE)
    user <- getNativeSymbolInfo("user", dyn.load("user.so"))
    error <- raised(mpi.bcast.Robj2slave(user), "rmpipp_unshippable")
    expect_says(error, "cannot be loaded on host", "provided", "mpi_setup()")
    provided <- getNativeSymbolInfo("provided", "provider")
    expect_identical(mpi_map(1:2, function(i) .Call(provided, i)), list(1L, 2L))
    expect_warning(mpi.remote.exec(class, stats:::C_cor), "external pointer")
  })
})
