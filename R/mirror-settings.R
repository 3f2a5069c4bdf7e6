# Environment variables, the locale, folders and options, which a map takes from the master unless
# the slave has set them itself.

# Each kind of setting is read as a named list. NULL unsets one.
setting_kinds <- list(
  variables = list(
    what = "set the environment variable %s",
    read = function() cpp_environment_variables(),
    write = function(name, value) {
      setting <- stats::setNames(list(value), name)
      if (is.null(value)) Sys.unsetenv(name) else do.call(Sys.setenv, setting)
      # R keeps the messages that it has translated.
      if (name == "LANGUAGE") bindtextdomain(NULL)
    }
  ),
  locale = list(
    what = "take the master's %s",
    read = function() lapply(locale_categories, Sys.getlocale),
    write = function(name, value) {
      if (!nzchar(suppressWarnings(Sys.setlocale(name, value)))) {
        stop(sprintf("Its host lacks the locale %s.", value))
      }
    }
  ),
  folders = list(
    what = "take the master's %s",
    read = function() list(`working directory` = getwd(), `library paths` = .libPaths()),
    write = function(name, value) {
      if (name == "library paths") {
        .libPaths(value)
      } else if (!is.null(value)) {
        if (!dir.exists(value)) stop(sprintf("Its host lacks the folder %s.", value))
        setwd(value)
      }
    }
  ),
  options = list(
    what = "set the option %s",
    read = function() as.list(.Options),
    write = function(name, value) suppressWarnings(options(stats::setNames(list(value), name)))
  )
)

locale_categories <- stats::setNames(nm = c(
  "LC_CTYPE", "LC_COLLATE", "LC_TIME", "LC_NUMERIC", "LC_MONETARY", "LC_MESSAGES", "LC_PAPER",
  "LC_MEASUREMENT"
))

# These change what ordinary code computes, so they have the master's values even on a slave that
# has set them.
computing_options <- c(
  "contrasts", "na.action", "digits", "digits.secs", "OutDec", "scipen", "width", "useFancyQuotes",
  "matprod", "ts.eps", "ts.S.compat"
)

host_options <- c(
  "bitmapType", "browser", "browserNLdisabled", "continue", "cores", "defaultPackages", "device",
  "device.ask.default", "dvipdf", "echo", "editor", "error", "HTTPUserAgent", "mc.cores",
  "menu.graphics", "Ncpus", "pager", "pdfviewer", "printcmd", "prompt", "rl_word_breaks",
  "rlang_interactive", "setWidthOnResize", "show.error.messages", "showErrorCalls", "showWarnCalls",
  "texi2dvi", "unzip", "cli.ansi", "cli.dynamic", "cli.hyperlink", "cli.num_colors", "cli.width",
  "crayon.colors", "crayon.enabled"
)

# MPI, its networks and the schedulers set these for each process.
launchers_variables <- paste0(
  "^(OMPI|OPAL|ORTE|PRTE|PMIX?|MPI|HWLOC|UCX|FI|PSM[23]?|HFI|IPATH|RDMAV|MLX[45]|ZES|",
  "I_MPI|MPIR|MPICH|MPIEXEC|HYDRA|MV2|PALS|SLURMD?|SRUN|PBS|LSB|LSF|SGE|RMPIPP|RSTUDIO|R_SESSION)_"
)

# R sets these as it starts, for its own host.
startup_variables <- "^(R_.*|EDITOR|PAGER|LN_S|MAKE|SED|TAR)$"

read_settings <- function() lapply(setting_kinds, function(kind) kind$read())

differing <- function(one, other, keys = union(names(one), names(other))) {
  as.character(keys[cpp_differ(one[keys], other[keys])])
}

describe_settings <- function() {
  settings <- read_settings()
  options <- settings$options
  is_shared <- cpp_references(options)$is_plain & !names(options) %in% host_options &
    !startsWith(names(options), "rmpipp.")
  settings$options <- pick(options, union(names(options)[is_shared], computing_options))
  settings$variables <- pick(settings$variables, scripts_variables(settings$variables))
  settings
}

pick <- function(values, names) stats::setNames(values[names], names)

# The names of all environment variables that the script has been seen to set or unset. One that is
# as it was may still have had another value when the slaves started.
scripts_variables <- function(current = cpp_environment_variables()) {
  if (!identical(current, mirrors$variables_seen)) {
    changed <- differing(current, inherited_variables())
    is_startups <- grepl(startup_variables, changed, useBytes = TRUE) &
      !changed %in% differing(current, mirrored$baseline$variables)
    changed <- changed[!is_startups & !grepl(launchers_variables, changed, useBytes = TRUE)]
    mirrors$variables <- union(mirrors$variables, changed)
    mirrors$variables_seen <- current
  }
  mirrors$variables
}

# As this process got them, before any R code ran.
inherited_variables <- function() {
  source <- file("/proc/self/environ", "rb", raw = TRUE)
  on.exit(close(source))
  bytes <- raw()
  while (length(more <- readBin(source, "raw", 2^16)) > 0L) bytes <- c(bytes, more)
  entries <- readBin(bytes, "character", sum(bytes == 0))
  values <- sub("^[^=]*=", "", entries, useBytes = TRUE)
  Encoding(values) <- "unknown"
  stats::setNames(as.list(values), sub("=.*", "", entries, useBytes = TRUE))
}

# On a slave.

changed_settings <- function(baseline) {
  changed <- Map(differing, read_settings(), baseline)
  changed$options <- setdiff(changed$options, computing_options)
  changed
}

# What maps and the packages that they loaded have changed is not the slave's `own`.
rebase_settings <- function(baseline, own) {
  now <- read_settings()
  for (kind in names(own)) now[[kind]][own[[kind]]] <- baseline[[kind]][own[[kind]]]
  now
}

adopt_settings <- function(settings) {
  lapply(names(settings), function(label) {
    kind <- setting_kinds[[label]]
    wanted <- settings[[label]]
    names <- names(wanted)[!names(wanted) %in% mirrored$own_settings[[label]]]
    if (length(names) == 0L) {
      return()
    }
    before <- kind$read()
    if (label == "folders") {
      wanted$`library paths` <- union(wanted$`library paths`, before$`library paths`)
    }
    undo_later("map", function() {
      for (name in differing(before, kind$read(), names)) kind$write(name, before[[name]])
    })
    for (name in differing(wanted, before, names)) {
      or_lack(sprintf(kind$what, name), kind$write(name, wanted[[name]]))
    }
  })
}
