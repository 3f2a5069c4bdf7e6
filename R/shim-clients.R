# What snow, doMPI and BiocParallel need of the shim, beyond rmpipp's own functions.

# True if another package has made the call in `frame`.
is_called_through_shim <- function(frame) {
  if (length(frame) == 0L || frame == 0L || !isNamespaceLoaded("Rmpi")) {
    return(FALSE)
  }
  caller <- topenv(sys.frame(sys.parents()[[frame]]))
  isNamespace(caller) && !isBaseNamespace(caller)
}

# snow's workers send whatever the user's code gave, and an error there would end the job.
is_sent_through_shim <- function() {
  is_send <- function(frame) identical(sys.function(frame), mpi.send.Robj)
  is_called_through_shim(Find(is_send, seq_len(sys.nframe()), right = TRUE))
}

# BiocParallel catches an error in a receive, drops it, and fails with one of its own.
tell_past_package <- function(fault) {
  if (fault$kind != "usage" && is_called_through_shim(entry_frame())) {
    cat(sprintf("rmpipp: %s\n", fault$headline), file = stderr())
  }
}

# doMPI asks for its rank in a communicator before it has made it, and then ignores the answer.
rank_or_undefined <- function(comm = 1) {
  if (mpi.comm.is.null(comm)) undefined else mpi.comm.rank(comm)
}

# snow::makeMPIcluster() takes every rank that calls it for the master. Its first MPI call is this
# one: on communicator 0 to use the job's ranks, or on 1 to spawn.
size_for_snow <- function(comm = 1) {
  if (isNamespaceLoaded("snow") && identical(sys.function(sys.parent()), snow::makeMPIcluster)) {
    prepare_snow_cluster(spawns = comm != 0)
  }
  mpi.comm.size(comm)
}

prepare_snow_cluster <- function(spawns) {
  facts <- cpp_launch_facts()
  if (spawns && is_adopted_by_profile()) {
    abort("snow cannot start its workers.", "rmpipp_spawn_error", profile_advice(), call = NULL)
  }
  if (facts$slave || facts$spawned || facts$adopted || !isTRUE(facts$size > 1L)) {
    return()
  }
  if (spawns && is_not_alone_in_spawning()) {
    abort(
      sprintf("All %d ranks run this script, and each would spawn snow workers.", facts$size),
      "rmpipp_spawn_error",
      c(
        "Start it with `mpirun -n 1`. Or call snow::makeMPIcluster() without a count,",
        "which makes the other ranks the workers."
      ),
      call = NULL
    )
  }
  if (facts$rank > 0L) {
    sink(nullfile())
    snow::workLoop(snow::makeMPImaster())
    mpi.quit()
  }
}

# Rank 0 may spawn alone, so it gives the others a moment to say that they are here too. It has to
# know, since mpirun can hang if their error ends the job in the middle of a spawn.
is_not_alone_in_spawning <- function() {
  tag <- 0x524D51
  if (mpi.comm.rank(0L) > 0L) {
    mpi.send(0L, 1, 0, tag, comm = 0)
    return(TRUE)
  }
  for (turn in 1:50) {
    if (mpi.iprobe(mpi.any.source(), tag, comm = 0)) {
      return(TRUE)
    }
    Sys.sleep(0.02)
  }
  FALSE
}

is_adopted_by_profile <- function() {
  !is.null(pool_id(1L)) && !is.null(pools[[pool_key(1L)]]$adopted_by)
}

# For a package whose workers never started, because the ranks did not get as far as the script.
profile_hint <- function(fault) {
  is_for_idle <- fault$kind == "deadlock" && any(fault$status$state == "idle")
  if (is_for_idle && is_called_through_shim(entry_frame()) && is_adopted_by_profile()) {
    profile_advice()
  }
}

profile_advice <- function() {
  profile <- paste(c("The profile", pools[[pool_key(1L)]]$adopted_by), collapse = " ")
  c(
    paste(profile, "has made the other ranks slaves,"),
    "but snow and doMPI start workers of their own. Run without that profile,",
    "or keep it and use rmpipp::mpi_cluster() or rmpipp::registerDoRmpipp()."
  )
}
