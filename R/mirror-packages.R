# The master's namespaces and attached packages on a slave, where they stay after the map.

# `attached` are the environments of the master's packages, in order. The description has the
# `loaded` namespaces, the names of the `attached` packages with the names that they `offer` if that
# is not all, those that are `required`, and those that are `gone` since an earlier map.
describe_packages <- function(attached, only, extra) {
  namespaces <- setdiff(loadedNamespaces(), c("base", "rmpipp"))
  state <- list(attached, lapply(namespaces, .getNamespace))
  if (!identical(state, mirrors$package_state)) {
    names(attached) <- sub("^package:", "", names(attached))
    is_partial <- function(name) !all(getNamespaceExports(name) %in% names(attached[[name]]))
    mirrors$ever_attached <- union(mirrors$ever_attached, names(attached))
    mirrors$packages <- list(
      loaded = sapply(sort(namespaces), describe_namespace, simplify = FALSE),
      attached = names(attached),
      offer = lapply(attached[Filter(is_partial, names(attached))], names),
      gone = setdiff(mirrors$ever_attached, names(attached))
    )
    mirrors$package_state <- state
  }
  packages <- mirrors$packages
  packages$required <- c(only, extra)
  if (!is.null(only)) {
    packages$loaded <- packages$loaded[names(packages$loaded) %in% only]
    packages$attached <- intersect(packages$attached, c(only, default_packages()))
  }
  packages
}

default_packages <- function() c(getOption("defaultPackages"), "base")

describe_namespace <- function(name) {
  list(
    path = getNamespaceInfo(name, "path"), version = getNamespaceVersion(name),
    code = if (is_from_source(name)) code_digest(name),
    # Each load_all() makes a new namespace, perhaps with other data and the same code.
    load = if (is_from_source(name)) format.default(getNamespaceInfo(name, "exports"))
  )
}

# Of a namespace's functions, whether R has compiled them or not.
code_digest <- function(name) {
  namespace <- asNamespace(name)
  names <- sort(grep("^[.]__", names(namespace), value = TRUE, invert = TRUE), method = "radix")
  values <- mget(names[cpp_value_addresses(names, namespace) > 0], namespace)
  old <- options(scipen = 0)
  on.exit(options(old))
  cpp_digest(lapply(Filter(is.function, values), function(fun) charToRaw(deparse1(fun, "\n"))))
}

# On a slave.

mirror_packages <- function(packages) {
  if (identical(list(packages, search()), mirrored$packages)) {
    return()
  }
  mirrored$packages <- NULL
  began <- cpp_steady_seconds()
  on.exit(cpp_profile_loading(began))
  # A package that loads may look at global variables.
  unbind_globals()
  loaded <- packages$loaded
  is_source <- vapply(loaded, function(namespace) !is.null(namespace$code), NA)
  for (name in names(loaded)[is_source]) load_from_source(name, loaded[[name]])
  for (name in names(loaded)[!is_source]) {
    attempt_package(name, packages, load_installed(name, loaded[[name]]))
  }
  for (name in intersect(packages$gone, mirrored$borrowed)) give_back(name)
  extra <- setdiff(packages$required, c(packages$attached, names(loaded)[is_source]))
  attach_in_order(packages)
  for (name in extra[!sprintf("package:%s", extra) %in% search()]) borrow(name, 2L)
  mirrored$masks <- find_masks(c(rev(extra), packages$attached), packages$offer)
  mirrored$packages <- list(packages, search())
}

attempt_package <- function(name, packages, code) {
  if (name %in% packages$required) code else or_lack(paste("load the package", name), code)
}

load_installed <- function(name, namespace) {
  earlier <- mirrored$namespaces[[name]]
  if (!is.null(earlier) && !identical(earlier, namespace) && isNamespaceLoaded(name)) {
    unload <- if (is.null(earlier$code)) unloadNamespace else getExportedValue("pkgload", "unload")
    unload(name)
  }
  if (!isNamespaceLoaded(name)) {
    libraries <- libraries_for(namespace$path)
    suppressWarnings(suppressMessages(loadNamespace(name, lib.loc = libraries)))
    mirrored$namespaces[[name]] <- namespace
  }
}

# An installed version would quietly give other results, so a failure here ends the map.
load_from_source <- function(name, namespace) {
  if (identical(mirrored$namespaces[[name]], namespace) && is_from_source(name)) {
    return()
  }
  refuse <- function(cause) {
    abort(
      sprintf("A slave cannot run the code of %s that pkgload::load_all() has loaded.", name),
      details = c(cause, "Or leave the package out with `.packages`, if the map does not use it."),
      call = NULL
    )
  }
  mirrored$namespaces[[name]] <- list(code = "unknown")
  tryCatch(
    suppressWarnings(pkgload::load_all(
      namespace$path,
      compile = FALSE, attach = FALSE, helpers = FALSE, attach_testthat = FALSE, quiet = TRUE
    )),
    error = function(error) {
      advice <- sprintf("Every host needs pkgload and %s.", namespace$path)
      refuse(c(conditionMessage(error), advice))
    }
  )
  if (!identical(code_digest(name), namespace$code)) {
    refuse(sprintf("The code in %s has changed since. Call load_all() again.", namespace$path))
  }
  mirrored$namespaces[[name]] <- namespace
}

# From the bottom up, each package goes above the one before. The slave's own are not moved.
attach_in_order <- function(packages) {
  position_of <- function(name) match(paste0("package:", name), search())
  below <- "base"
  for (name in rev(setdiff(packages$attached, "base"))) {
    floor <- min(position_of(below), match("Autoloads", search()), na.rm = TRUE)
    if (name %in% mirrored$borrowed && isTRUE(position_of(name) > floor)) give_back(name)
    if (is.na(position_of(name)) && isNamespaceLoaded(name)) {
      attempt_package(name, packages, borrow(name, floor))
    }
    if (isTRUE(position_of(name) <= position_of(below))) below <- name
  }
}

borrow <- function(name, position) {
  before <- search()
  libraries <- libraries_for(if (isNamespaceLoaded(name)) getNamespaceInfo(name, "path") else name)
  suppressWarnings(suppressMessages(library(
    name,
    character.only = TRUE, pos = position, lib.loc = libraries,
    warn.conflicts = FALSE, quietly = TRUE
  )))
  mirrored$borrowed <- union(mirrored$borrowed, sub("^package:", "", setdiff(search(), before)))
}

give_back <- function(name) {
  label <- paste0("package:", name)
  if (label %in% search()) suppressWarnings(detach(label, character.only = TRUE, force = TRUE))
  mirrored$borrowed <- setdiff(mirrored$borrowed, name)
}

# A new R cannot tell which of its predecessor's packages a map had attached.
restore_packages <- function(packages) {
  before <- search()
  attach_again(packages)
  mirrored$borrowed <- sub("^package:", "", setdiff(search(), before))
}

# The names that this slave would find in another package than the master does, each with the
# master's package. `order` is the master's. A slave's own package may mask a default one.
find_masks <- function(order, offer) {
  here <- sub("^package:", "", grep("^package:", search(), value = TRUE))
  if (length(offer) == 0L && identical(here[here != "rmpipp"], order[order != "rmpipp"])) {
    return(character())
  }
  owners <- function(packages, names_in) {
    names <- lapply(packages, names_in)
    owner <- stats::setNames(rep(packages, lengths(names)), unlist(names))
    owner[!duplicated(names(owner))]
  }
  attached <- function(package) names(as.environment(paste0("package:", package)))
  offered <- function(package) {
    if (package %in% names(offer)) {
      return(offer[[package]])
    }
    union(attached(package), if (package != "base") getNamespaceExports(package))
  }
  wanted <- owners(order[order %in% here], offered)
  found <- owners(here, attached)[names(wanted)]
  is_masked <- is.na(found) |
    (found != wanted & (found %in% order | !wanted %in% default_packages()))
  wanted[is_masked & !startsWith(names(wanted), ".")]
}
