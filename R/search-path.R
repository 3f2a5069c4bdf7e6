# Gives a slave the attached packages that the master, or its own dead R, had.

# Each of `packages` is a name, or the folder in a library that it was attached from.
attach_again <- function(packages) {
  for (package in rev(packages[!sprintf("package:%s", basename(packages)) %in% search()])) {
    is_there <- basename(package) != package && dir.exists(file.path(package, "Meta"))
    libraries <- c(if (is_there) dirname(package), .libPaths())
    suppressPackageStartupMessages(
      library(basename(package), character.only = TRUE, lib.loc = libraries)
    )
  }
}

# For attach_again(), in the order of search().
attached_packages <- function() {
  attached <- startsWith(search(), "package:")
  file.path(dirname(searchpaths()[attached]), sub("^package:", "", search()[attached]))
}

# Of `exports`, which gives each name's package, those that a slave must take from the same package.
# A slave may mask a default package on purpose, but not by what library(exclude = ) left out here.
contested_exports <- function(exports) {
  is_default <- exports %in% getOption("defaultPackages")
  if (any(is_default) && !all(is_default)) {
    others <- Filter(isNamespaceLoaded, unique(exports[!is_default]))
    is_default <- is_default & !names(exports) %in% unlist(lapply(others, getNamespaceExports))
  }
  exports[!is_default]
}

# The values of those `exports` that this R would find in another package, or not at all. Packages
# that are `preferred` may mask them.
masked_exports <- function(exports, preferred) {
  values <- list()
  for (name in names(exports)) {
    owner <- package_of(name)
    if (!is.na(owner) && !owner %in% c(exports[[name]], preferred)) {
      try(values[name] <- list(getExportedValue(exports[[name]], name)), silent = TRUE)
    }
  }
  values
}

# The package in which global code finds `name`, "" if nowhere, or NA for a variable of the user's.
package_of <- function(name) {
  env <- environment_of(name, globalenv())
  if (is.null(env)) {
    return("")
  }
  label <- if (identical(env, baseenv())) "package:base" else environmentName(env)
  if (startsWith(label, "package:")) sub("^package:", "", label) else NA_character_
}
