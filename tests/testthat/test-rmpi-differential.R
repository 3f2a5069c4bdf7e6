# The same scripts under Rmpi and rmpipp must give the same values with the same visibility.

transcripts <- function(name, package, ranks) {
  lines <- unlist(lapply(test_path("differential", c("transcript.R", name)), readLines))
  job <- run_script(lines, ranks = ranks, env = c(MPI_PACKAGE = package))
  expect(job$status == 0, paste(c(package, job$output), collapse = "\n"))
  lapply(file.path(job$dir, paste0("transcript-", seq_len(ranks) - 1)), readLines)
}

scripts <- c(messages.R = 2, collectives.R = 3, communicators.R = 5, master.R = 1)
for (name in names(scripts)) {
  test_that(paste(name, "gives what it gives under Rmpi"), {
    skip_without_rmpi()
    ranks <- scripts[[name]]
    expect_identical(transcripts(name, "rmpipp", ranks), transcripts(name, "Rmpi", ranks))
  })
}

# The vignette coming-from-rmpi lists these. The second differs since Rmpi 0.7.
other_defaults <- list(mpi.spawn.Rslaves = c("Rscript", "nslaves"), mpi.parReplicate = "simplify")

test_that("every function of Rmpi is exported with its arguments and defaults", {
  skip_without_rmpi()
  job <- run_script(c(
    'names <- c(grep("^[^.]", getNamespaceExports("Rmpi"), value = TRUE), ".splitIndices")',
    'saveRDS(lapply(mget(names, asNamespace("Rmpi")), formals), "formals.rds")',
    "Rmpi::mpi.quit()"
  ))
  theirs <- readRDS(file.path(job$dir, "formals.rds"))
  expect_gte(length(theirs), 111)
  expect_identical(setdiff(names(theirs), getNamespaceExports("rmpipp")), character())

  for (name in names(theirs)) {
    wanted <- as.list(theirs[[name]])
    ours <- as.list(formals(getExportedValue("rmpipp", name)))
    # New arguments come last, where no old call can reach them.
    expect_identical(names(ours)[seq_along(wanted)], names(wanted), label = name)
    same <- setdiff(names(wanted), other_defaults[[name]])
    expect_identical(ours[same], wanted[same], label = name)
  }
})
