# The tarball has no configure beside its tests, but R CMD check keeps the sources near.
find_configure <- function() {
  paths <- test_path("..", "..", c(".", file.path("00_pkg_src", "rmpipp")), "configure")
  skip_if_not(any(file.exists(paths)), "the sources are not at hand")
  normalizePath(paths[file.exists(paths)][[1]])
}

# An MPI whose header has `defines`, and whose one function does nothing.
fake_mpi <- function(defines, library = "mpi") {
  home <- new_job_dir()
  for (folder in c("bin", "include", "lib")) dir.create(file.path(home, folder))
  header <- c(paste("#define", defines), "inline int MPI_Initialized(int*) { return 0; }")
  writeLines(header, file.path(home, "include", "mpi.h"))
  writeLines("!<arch>", file.path(home, "lib", sprintf("lib%s.a", library)))
  home
}

fake_program <- function(home, name, ...) {
  writeLines(c("#!/bin/sh", ...), file.path(home, "bin", name))
  Sys.chmod(file.path(home, "bin", name), "755")
}

run_configure <- function(...) {
  script <- find_configure()
  dir <- new_job_dir()
  file.copy(file.path(dirname(script), c("R", "src")), dir, recursive = TRUE)
  job <- finish_job(start_command(c("sh", script, ...), dir, c(RMPIPP_BUNDLE = "no")))
  c(job, list(makevars = if (job$status == 0) readLines(file.path(dir, "src", "Makevars"))))
}

expect_chosen <- function(job, said, quirks, libraries) {
  expect_exit(job, 0)
  expect_prints(job, said)
  core <- strsplit(grep("^CORE =", job$makevars, value = TRUE), " +")[[1]]
  expect_identical(intersect(core, c("mpi/mpich.o", "mpi/open_mpi.o")), quirks)
  words <- strsplit(grep("^MPI_LIBS =", job$makevars, value = TRUE), " +")[[1]]
  expect_identical(words[startsWith(words, "-l")], libraries)
}

test_that("a Cray's wrapper is taken by its name, and gives only MPI's library", {
  home <- fake_mpi(c("MPI_VERSION 3", "CRAY_MPICH_VERSION 8.1.27"), "mpi_gnu_91")
  fake_program(home, "cc", "[ \"$1\" = --cray-print-opts=all ] || exit 1", sprintf(
    "echo -I%1$s/include -L%1$s/lib %2$s -Wl,--as-needed,-lmpi_gnu_91,--no-as-needed", home, "-lsci"
  ))
  job <- run_configure(paste0("--with-mpicc=", home, "/bin/cc"))
  expect_chosen(job, "using Cray MPICH 8.1.27", "mpi/mpich.o", "-lmpi_gnu_91")
})

test_that("a folder is taken with or without its mpicc", {
  home <- fake_mpi(c("MPI_VERSION 3", "I_MPI_VERSION \"2021.17.0\""))
  job <- run_configure(paste0("--with-mpi=", home))
  expect_chosen(job, "Intel MPI 2021.17", "mpi/mpich.o", "-lmpi")
  fake_program(home, "mpicc", sprintf(
    "echo gcc -I'\"%1$s/include\"' -L'\"%1$s/lib\"' -lmpifort -lmpi -lrt", home
  ))
  expect_chosen(run_configure(paste0("--with-mpi=", home)), "bin/mpicc", "mpi/mpich.o", "-lmpi")

  version <- paste0("OMPI_", c("MAJOR", "MINOR", "RELEASE"), "_VERSION ", c(5, 0, 3))
  job <- run_configure(paste0("--with-mpi=", fake_mpi(c("OPEN_MPI 1", version))))
  expect_chosen(job, "using Open MPI 5.0.3", "mpi/open_mpi.o", "-lmpi")
})

test_that("an MPI that is too old or not there is refused, with what to do", {
  old <- fake_mpi(c("MPI_VERSION 3", "MPICH_NUMVERSION 30402300"))
  cases <- c("MPICH 4 or later", "neither bin/mpicc", "is no program", "no compiler wrapper")
  arguments <- paste0("--with-mpi", c(paste0("=", c(old, tempdir())), "cc=no-such-cc", "cc=false"))
  for (i in seq_along(cases)) {
    job <- run_configure(arguments[[i]])
    expect_exit(job, 1)
    expect_prints(job, cases[[i]], "module load")
  }
})
