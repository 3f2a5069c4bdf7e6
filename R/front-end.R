# What the front ends for parallel, foreach, future and BiocParallel share: a claim on the slaves.

# Uses the running slaves or starts them. `count` is how many to use, or NULL for all.
claim_slaves <- function(count, name) {
  if (!is.null(count)) count <- check_whole(count, min = 1, name = name)
  pool <- ensure_slaves(count)
  running <- pool_size(pool$comm)
  if (is.null(count)) count <- running
  if (count > running) {
    abort(
      sprintf("`%s` asks for %d slaves, but the running pool has %d.", name, count, running),
      details = "Ask for fewer, or call mpi.close.Rslaves() first."
    )
  }
  list(
    comm = pool$comm, count = count, started = pool$started, key = pool_key(pool$comm),
    pool = pool_id(pool$comm)
  )
}

# FALSE once those slaves have been closed, even if others have taken their place.
claim_holds <- function(claim) {
  cpp_comm_size(claim$comm) > 0L && identical(pools[[claim$key]]$id, claim$pool)
}

release_claim <- function(claim) {
  if (claim$started && claim_holds(claim)) mpi.close.Rslaves(comm = claim$comm)
  invisible()
}

require_package <- function(package, version, user, installer = "install.packages") {
  if (!requireNamespace(package, quietly = TRUE)) {
    found <- "it is not installed"
  } else if (package_version(getNamespaceVersion(package)) < version) {
    found <- paste("this is", getNamespaceVersion(package))
  } else {
    return(invisible())
  }
  abort(
    sprintf("%s needs the package %s, %s or later, but %s.", user, package, version, found),
    details = sprintf("Get it with %s(\"%s\").", installer, package)
  )
}
