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

# Reorders the packages that are also in `path`, the master's search(), so that they mask each other
# as they do there.
mask_like <- function(path) {
  fixed <- paste0("package:", c("rmpipp", "base", getOption("defaultPackages")))
  have <- setdiff(intersect(search(), path[startsWith(path, "package:")]), fixed)
  want <- intersect(path, have)
  for (name in rev(want[seq_len(max(0L, which(have != want)))])) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
    suppressPackageStartupMessages(attachNamespace(sub("^package:", "", name)))
  }
}
