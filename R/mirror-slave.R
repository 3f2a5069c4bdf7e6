# A slave's side of mirror.R. From a map's first batch until a command that is no map's, the slave
# is in the master's session. It goes in by layers, and keeps for each a list of how to undo it.
# Packages stay, and methods last from one map to the next.

mirrored <- new.env(parent = emptyenv())

# From here on, what changes outside a map is the slave's own doing.
begin_own_session <- function() {
  rm(list = names(mirrored), envir = mirrored)
  mirrored$baseline <- read_settings()
}

undo_later <- function(layer, step) mirrored$undo[[layer]] <- c(step, mirrored$undo[[layer]])

# A step that fails must not fail the command that has only come next.
undo <- function(layer) {
  steps <- mirrored$undo[[layer]]
  mirrored$undo[[layer]] <- NULL
  suspendInterrupts(for (step in steps) try(suppressWarnings(step())))
}

# The slave's loop calls this before each batch of a map. `digest` is that of the description.
enter_session <- function(map, digest) {
  if (identical(mirrored$entered, map)) {
    return()
  }
  leave_map()
  if (is.null(mirrored$own_settings)) mirrored$own_settings <- changed_settings(mirrored$baseline)
  mirrored$map <- map
  if (!identical(mirrored$digest, digest)) {
    mirrored$description <- cpp_fetch(map, "session", "description")
    mirrored$digest <- digest
  }
  description <- mirrored$description
  # Packages read these as they load, and set options.
  adopt_settings(description$settings[names(description$settings) != "options"])
  mirror_packages(description$packages)
  mirror_methods(description$methods)
  adopt_settings(description$settings["options"])
  mirrored$entered <- map
}

leave_map <- function() {
  mirrored$map <- mirrored$entered <- mirrored$refusal <- scheduler$current <- NULL
  undo("map")
}

# The slave's loop calls this too.
leave_session <- function() {
  leave_map()
  unbind_globals()
  unmirror_methods()
  mirrored$baseline <- rebase_settings(mirrored$baseline, mirrored$own_settings)
  mirrored$own_settings <- NULL
}

# Gives whether `code` has worked. If not, the master will hear that this slave could not do `what`.
or_lack <- function(what, code) {
  tryCatch(
    {
      code
      TRUE
    },
    error = function(error) {
      mirrored$lacks[[what]] <- conditionMessage(error)
      FALSE
    }
  )
}

# Adds what the master has to hear to the `result` of a batch.
with_session_news <- function(result) {
  result$lacks <- mirrored$lacks
  result$refusal <- mirrored$refusal
  mirrored$lacks <- NULL
  result
}
