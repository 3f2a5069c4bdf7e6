#' Let packages that import Rmpi use rmpipp
#'
#' Installs a small package named Rmpi, whose functions are rmpipp's. With `lib` first on the
#' library path, unedited `library(Rmpi)` scripts, snow, `parallel::makeCluster(type = "MPI")` and
#' doMPI run on rmpipp. It needs no compiler, and takes its functions from whichever rmpipp is
#' installed.
#'
#' For doMPI's sake, the shim's [mpi.comm.rank()] gives `-32766L` (`MPI_UNDEFINED`) instead of an
#' error for a communicator that is not in use. Under `mpirun -n 8`, `snow::makeMPIcluster()` makes
#' ranks 1 to 7 its workers. With a count it is an error there, since every rank would spawn.
#'
#' The shim has the files `Rprofile`, which is rmpipp's, and `Rslaves.sh`, which [mpi.comm.spawn()]
#' can start with the arguments `c(script, label, "needlog", R.home())`, or `"nolog"`. If the real
#' Rmpi is installed, the shim's folder `demo` is a link to that one's.
#'
#' @param lib String: the library to install into, which is made if it does not exist. An earlier
#'   shim in it is replaced, but the real Rmpi never is.
#' @return The path of the installed package, invisibly.
#' @examples
#' lib <- file.path(tempdir(), "shim-library")
#' install_rmpi_shim(lib)
#' packageDescription("Rmpi", lib)$Title
#' unlink(lib, recursive = TRUE)
#' @export
install_rmpi_shim <- function(lib) {
  if (!nzchar(check_string(lib))) refuse("lib", "the path of a folder", lib)
  dir.create(lib, showWarnings = FALSE, recursive = TRUE)
  if (!dir.exists(lib) || file.access(lib, 2L) != 0L) {
    abort(sprintf("Cannot write to the library %s. Name a folder of your own.", lib))
  }
  lib <- normalizePath(lib)
  target <- file.path(lib, "Rmpi")
  if (file.exists(target) && !is_shim(target)) {
    abort(
      sprintf("%s exists and is not rmpipp's shim, so it is left alone.", target),
      details = "Name another library, and put that one first in R_LIBS."
    )
  }

  scratch <- tempfile("shim")
  on.exit(unlink(scratch, recursive = TRUE))
  built <- build_shim(scratch)
  unlink(target, recursive = TRUE, expand = FALSE)
  if (!file.copy(built, lib, recursive = TRUE)) abort(sprintf("Cannot write to %s.", target))
  link_rmpi_demos(target)
  invisible(target)
}

# Rmpi's demos look for their own files in the package.
link_rmpi_demos <- function(target) {
  installed <- Filter(Negate(is_shim), file.path(.libPaths(), "Rmpi"))
  demos <- Filter(dir.exists, file.path(installed, "demo"))
  if (length(demos) > 0L) file.symlink(demos[[1L]], file.path(target, "demo"))
}

is_shim <- function(path) {
  mark <- tryCatch(
    read.dcf(file.path(path, "DESCRIPTION"), "Config/rmpipp/shim"),
    warning = function(w) NULL, error = function(e) NULL
  )
  identical(as.vector(mark), "true")
}

# Gives the path of the package, installed under `scratch`.
build_shim <- function(scratch) {
  sources <- file.path(scratch, "sources")
  write_shim_sources(sources)
  result <- run_process(
    file.path(R.home("bin"), "R"), c("CMD", "INSTALL", "--no-test-load", "-l", scratch, sources),
    env = c("current", R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = ""),
    error_on_status = FALSE, stderr_to_stdout = TRUE
  )
  if (result$status != 0L) {
    abort("R could not install the shim.", details = strsplit(result$stdout, "\n")[[1L]])
  }
  file.path(scratch, "Rmpi")
}

write_shim_sources <- function(dir) {
  for (folder in c("R", "inst")) dir.create(file.path(dir, folder), recursive = TRUE)
  write.dcf(file = file.path(dir, "DESCRIPTION"), list(
    Package = "Rmpi",
    # Above the Rmpi versions that other packages ask for.
    Version = "0.7.999",
    Title = "Forwards to rmpipp",
    Description = "Stands in for Rmpi. Its functions are those of rmpipp.",
    Author = "The rmpipp authors",
    Maintainer = utils::maintainer("rmpipp"),
    License = "MIT",
    Imports = "rmpipp",
    `Config/rmpipp/shim` = "true"
  ))
  writeLines(sprintf("export(%s)", rmpi_names()), file.path(dir, "NAMESPACE"))
  code <- '.onLoad <- function(...) asNamespace("rmpipp")$load_as_rmpi()'
  writeLines(code, file.path(dir, "R", "shim.R"))
  files <- system.file(c("Rprofile", "shim/Rslaves.sh"), package = "rmpipp")
  file.copy(files, file.path(dir, "inst"))
}

# The shim's .onLoad() calls this. Packages look for Rmpi's functions in its namespace itself.
load_as_rmpi <- function() {
  functions <- mget(rmpi_names(), topenv())
  functions$mpi.comm.rank <- rank_or_undefined
  functions$mpi.comm.size <- size_for_snow
  list2env(functions, topenv(parent.frame()))
  # Scripts say .Call("mpi_finalize", PACKAGE = "Rmpi"), and R names a shared library after its
  # file. Through a link, the one that is already loaded gets that name too:
  # see src/r/bindings/shim.cpp.
  link <- file.path(tempfile("shim"), paste0("Rmpi", .Platform$dynlib.ext))
  dir.create(dirname(link))
  file.symlink(shared_object(), link)
  dyn.load(link)
}

# The names with an underscore are rmpipp's own.
rmpi_names <- function() {
  sort(grep("_|^registerDo|^Rmpipp", getNamespaceExports("rmpipp"), value = TRUE, invert = TRUE))
}
