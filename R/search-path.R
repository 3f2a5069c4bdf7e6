# Gives a slave the attached packages that its own dead R had.

# Each of `packages` is a name, or the folder in a library that it was attached from.
attach_again <- function(packages) {
  for (package in rev(packages[!sprintf("package:%s", basename(packages)) %in% search()])) {
    suppressPackageStartupMessages(
      library(basename(package), character.only = TRUE, lib.loc = libraries_for(package))
    )
  }
}

# Where to look for the package that some R has loaded from `path`.
libraries_for <- function(path) {
  is_there <- basename(path) != path && dir.exists(file.path(path, "Meta"))
  c(if (is_there) dirname(path), .libPaths())
}

# For attach_again(), in the order of search().
attached_packages <- function() {
  attached <- is_installed_package(search())
  file.path(dirname(searchpaths()[attached]), sub("^package:", "", search()[attached]))
}

# For entries of search().
is_installed_package <- function(labels) {
  names <- sub("^package:", "", labels)
  is_package <- names != labels & names %in% loadedNamespaces()
  is_package[is_package] <- !vapply(names[is_package], is_from_source, NA)
  is_package
}

# True for a namespace that pkgload::load_all() has made.
is_from_source <- function(name) !is.null(.getNamespace(name)$.__DEVTOOLS__)
