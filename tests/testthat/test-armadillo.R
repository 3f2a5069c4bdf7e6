test_that("mpi.parMM() agrees with %*%", {
  expect_in_job(slaves = 3, {
    set.seed(1)
    random <- function(rows, columns) matrix(rnorm(rows * columns), rows, columns)
    named <- matrix(1:6, 3, dimnames = list(row = c("a", "b", "c"), inner = c("x", "y")))
    cases <- list(
      list(random(400, 300), random(300, 20)), list(random(20, 300), random(300, 400)),
      list(random(1, 1), random(1, 1)), list(random(2, 9), random(9, 1)),
      list(random(0, 3), random(3, 2)), list(random(2, 0), random(0, 2)),
      list(named, t(named)), list(unname(named), t(named)), list(named > 2, random(2, 2)),
      list(named * 1i, random(2, 5)), list(named, 1:2), list(1:3, named), list(1:3, 1:3),
      list(1:3, random(1, 2)), list(table(1:2, 1:2), diag(2)), list(2, table(g = c(1, 1, 2)))
    )
    for (case in cases) expect_equal(mpi.parMM(case[[1]], case[[2]]), case[[1]] %*% case[[2]])
    for (blocks in c(1, 2, 100)) {
      expect_identical(mpi.parMM(named, t(named), job.num = blocks), named %*% t(named))
    }
    expect_identical(mpi.iparMM(named, t(named)), named %*% t(named))

    gaps <- rbind(c(NA, 1), c(NaN, 1), c(Inf, 1), c(1, 1))
    expect_true(identical(mpi.parMM(gaps, diag(2)), gaps %*% diag(2)))
    expect_true(identical(mpi.parMM(diag(2), t(gaps)), diag(2) %*% t(gaps)))
    for (i in 1:10) {
      odd <- matrix(sample(c(NA, NaN, Inf, -Inf, 0:3), 12, TRUE), 4)
      expect_true(identical(mpi.parMM(odd, t(odd)), odd %*% t(odd)))
    }

    expect_says(raised(mpi.parMM(1:2, 1:3)), "2 elements", "3 elements")
    expect_says(raised(mpi.parMM(named, named)), "2 columns", "3 rows")
    expect_says(raised(mpi.parMM(named, iris)), "`B`", "matrix")
    expect_says(raised(mpi.parMM(named, t(named), job.num = 0)), "`job.num`")

    on_slaves(if (mpi.comm.rank() == 2) {
      trace("cpp_multiply", quote(stop("no room")), where = asNamespace("rmpipp"))
    })
    failed <- raised(mpi.parMM(named, t(named)), "rmpipp_slave_error")
    expect_says(failed, "no room", "mpi.parMM(), on slave 2")
  })
})

test_that("the header fits least squares as lm() does, and its waits are watched", {
  example <- readLines(system.file("examples", "least-squares.R", package = "rmpipp"))
  alone <- c(
    "stuck <- tryCatch(least_squares(share$x, share$y), error = identity)",
    "cat('Without the slaves:', class(stuck)[[1]], fill = TRUE)",
    "cat(conditionMessage(stuck), fill = TRUE)",
    "for (wrong in list('text', array(0, c(1, 1, 1)))) {",
    "  mpi.remote.exec(function(x) if (mpi.comm.rank() == 1) mpi.send.Robj(x, 0, 0), wrong)",
    "  try(least_squares(share$x, share$y))",
    "}",
    "mpi.bcast.cmd(told <- tryCatch(reduce_by('sum'), error = conditionMessage))",
    "try(reduce_by('maxloc'))",
    "writeLines(paste('Slave 1:', gsub('\\n', ' ', mpi.remote.exec(told, simplify = FALSE)[[1]])))"
  )
  # One more function in the example's C++, so that the test compiles only once.
  example <- append(example, after = grep("^source_file <-", example), c(
    "cat(sep = '\\n', file = 'more.cpp', readLines(source_file), '// [[Rcpp::export]]',",
    "  'void reduce_by(std::string op) { arma::mat x(1, 1); rmpipp::allreduce(x, op); }')",
    "source_file <- normalizePath('more.cpp')"
  ))
  lines <- append(example, alone, after = match("mpi.close.Rslaves()", example) - 1)
  job <- run_script(lines, slots = 3, limit = 240)
  expect_identical(job$status, 0L, info = job$output)
  expect_true("The fit agrees with lm()." %in% job$output)
  expect_true("Without the slaves: rmpipp_deadlock" %in% job$output)
  expect_match(job$output, "^Slave 1: .*`op` must be .*not \"maxloc\"", all = FALSE)
  for (text in c("in rmpipp::mpi.recv.Robj(", "of type character", "holds an array")) {
    expect_match(job$output, text, fixed = TRUE, all = FALSE)
  }
})
