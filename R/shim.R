#' Let packages that import Rmpi use rmpipp
#'
#' Installs a small package named Rmpi, whose functions are rmpipp's. With `lib` first on the
#' library path, unedited `library(Rmpi)` scripts, snow, `parallel::makeCluster(type = "MPI")` and
#' doMPI run on rmpipp. It needs no compiler, and need not be installed again when rmpipp is
#' upgraded.
#'
#' One function differs, for doMPI's sake: the shim's [mpi.comm.rank()] gives `-32766L`
#' (`MPI_UNDEFINED`) instead of an error for a communicator that is not in use.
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
  invisible(target)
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
  # The names with an underscore are rmpipp's own.
  names <- grep("_|^registerDo", getNamespaceExports("rmpipp"), value = TRUE, invert = TRUE)
  writeLines(c("import(rmpipp)", sprintf("export(%s)", sort(names))), file.path(dir, "NAMESPACE"))
  code <- c(
    '.onLoad <- function(...) asNamespace("rmpipp")$load_as_rmpi()',
    'mpi.comm.rank <- function(comm = 1) asNamespace("rmpipp")$rank_or_undefined(comm)'
  )
  writeLines(code, file.path(dir, "R", "shim.R"))
  file.copy(system.file("Rprofile", package = "rmpipp"), file.path(dir, "inst"))
}

# Scripts say .Call("mpi_finalize", PACKAGE = "Rmpi"), and R names a shared library after its file.
# Through a link, the one that is already loaded gets that name too; see src/shim.cpp.
load_as_rmpi <- function() {
  link <- file.path(tempfile("shim"), paste0("Rmpi", .Platform$dynlib.ext))
  dir.create(dirname(link))
  file.symlink(shared_object(), link)
  dyn.load(link)
}

# True within another package's call of mpi.send.Robj(). snow's workers send whatever the user's
# code gave, and an error there would end the job.
is_sent_through_shim <- function() {
  is_send <- function(frame) identical(sys.function(frame), mpi.send.Robj)
  send <- Find(is_send, seq_len(sys.nframe()), right = TRUE)
  !is.null(send) && isNamespaceLoaded("Rmpi") &&
    isNamespace(topenv(sys.frame(sys.parents()[[send]])))
}

# doMPI asks for its rank in a communicator before it has made it, and then ignores the answer.
rank_or_undefined <- function(comm) {
  if (mpi.comm.is.null(comm)) undefined else mpi.comm.rank(comm)
}
