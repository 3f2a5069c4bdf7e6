# Puts what find-globals.R has found in place on a slave, for the time of a batch.

# The job, with the `globals` and `withheld` names that apply on this slave.
settle_globals <- function(job) {
  is_own <- function(names) vapply(names, function(name) is.na(package_of(name)), NA)
  if (length(job$guessed) > 0L) {
    job$globals <- yield_guesses(job$globals, job$guessed, job$guessed[is_own(job$guessed)])
  }
  if (length(job$withheld) > 0L) job$withheld <- job$withheld[!is_own(job$withheld)]
  if (length(job$exports) > 0L) {
    exports <- job$exports[!names(job$exports) %in% c(names(job$globals), job$withheld)]
    job$globals <- c(job$globals, masked_exports(exports, preferred = job$packages))
  }
  job
}

# Drops the `globals` that are the slave's `own`. The master's guessed functions still see them.
yield_guesses <- function(globals, guessed, own) {
  if (length(own) == 0L) {
    return(globals)
  }
  masters <- list2env(globals[own], parent = globalenv())
  for (name in guessed) {
    if (is_made_in(globals[[name]], globalenv())) {
      environment(globals[[name]]) <- masters
      if (name %in% own) masters[[name]] <- globals[[name]]
    }
  }
  globals[!names(globals) %in% own]
}

# Assigns `values` in the global environment, and gives a function that undoes it.
set_globals <- function(values, withheld) {
  global <- globalenv()
  existed <- vapply(names(values), exists, NA, envir = global, inherits = FALSE)
  before <- mget(as.character(names(values)[existed]), global)
  list2env(values, global)
  absent <- if (length(withheld) > 0L) setdiff(withheld, names(global))
  for (name in absent) bind_withheld(name, global)
  function() {
    rm(list = intersect(c(names(values)[!existed], absent), names(global)), envir = global)
    list2env(before, global)
  }
}
