# How compiled code travels. A function from Rcpp::sourceCpp() has the address of a symbol in its
# body. That goes as the symbol's name and its library, a prerequisite whose key is a hash of the
# file.

# `at` has the key and the file's time by a library's path, and `paths` the other way round.
libraries <- list2env(list(at = list(), paths = list()))

symbol_rule <- function(address_of, from_info) {
  list(
    applies = function(object, parcel) is_scripts_symbol(address_of(object)),
    pack = function(object, parcel) {
      place <- cpp_locate_symbol(address_of(object))
      list(library = refer_to(library_at(place[[1L]]), parcel$comm), symbol = place[[2L]])
    },
    unpack = function(data) {
      from_info(getNativeSymbolInfo(data$symbol, load_library(prerequisite_for(data$library))))
    }
  )
}

compiled_code_rules <- list(
  NativeSymbol = symbol_rule(identity, function(info) info$address),
  NativeSymbolInfo = symbol_rule(function(info) if (is.list(info)) info$address, identity)
)

loaded_library <- function(path) Find(function(dll) dll[["path"]] == path, getLoadedDLLs())

# A package's library belongs to its installation, and must not be loaded a second time.
is_scripts_symbol <- function(address) {
  place <- cpp_locate_symbol(address)
  dll <- if (length(place) > 0L) loaded_library(place[[1L]])
  !is.null(dll) && !isNamespaceLoaded(dll[["name"]]) &&
    !dll[["path"]] %in% vapply(.dynLibs(), `[[`, "", "path")
}

# A library that is loaded works on without its file, so what has been read of it is kept.
library_at <- function(path) {
  known <- libraries$at[[path]]
  time <- file.mtime(path)
  if (!is.null(known) && (is.na(time) || identical(time, known$time))) {
    return(prerequisites$by_key[[known$key]])
  }
  if (is.na(time)) {
    stop(sprintf("its compiled library %s has been deleted. Compile it again.", path))
  }
  key <- unname(tools::md5sum(path))
  note_library(key, path, time)
  bytes <- readBin(path, "raw", file.size(path))
  new_prerequisite(key, list(file = basename(path), bytes = bytes, packages = rcpp_depends(path)))
}

note_library <- function(key, path, time) {
  libraries$at[[path]] <- list(key = key, time = time)
  libraries$paths[[key]] <- path
}

# sourceCpp() leaves the source beside the library.
rcpp_depends <- function(path) {
  sources <- if (startsWith(basename(path), "sourceCpp_")) {
    dir(dirname(path), "[.](cpp|cc)$", full.names = TRUE)
  }
  lines <- as.character(unlist(lapply(sources, readLines, warn = FALSE)))
  pattern <- "^\\s*//\\s*\\[\\[Rcpp::depends\\((.*)\\)\\]\\].*$"
  lists <- sub(pattern, "\\1", grep(pattern, lines, value = TRUE, useBytes = TRUE), useBytes = TRUE)
  setdiff(unlist(strsplit(lists, "[\"', ]+")), "")
}

load_library <- function(library) {
  path <- libraries$paths[[library$key]]
  dll <- if (!is.null(path)) loaded_library(path)
  if (!is.null(dll) && library_at(path)$key == library$key) {
    return(dll)
  }
  # Most of these only gave headers, and need not be installed here.
  for (package in library$packages) requireNamespace(package, quietly = TRUE)
  path <- file.path(tempfile("library", tempdir(check = TRUE)), basename(library$file))
  on.exit(unlink(dirname(path), recursive = TRUE))
  dll <- tryCatch(
    {
      dir.create(dirname(path), mode = "0700")
      writeBin(library$bytes, path)
      # A full disk is only a warning, and a library that is cut short would crash this R.
      if (file.size(path) != length(library$bytes)) stop("The temporary folder is full.")
      dyn.load(path)
    },
    error = function(error) {
      stop(join_lines(
        sprintf("its compiled library cannot be loaded on host %s.", Sys.info()[["nodename"]]),
        c(
          conditionMessage(error),
          "A host needs the same kind of processor, the system libraries that the code links to,",
          "and a TMPDIR that allows programs. Or compile the code there, with mpi_setup()."
        )
      ))
    }
  )
  note_library(library$key, dll[["path"]], NA)
  dll
}
