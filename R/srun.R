# An R that Slurm's srun has started, not mpirun.

# "pmi" if srun connects its tasks, "bare" if it does not, and "none" if it did not start this R.
srun_kind <- function() {
  is_set <- function(name) nzchar(Sys.getenv(name))
  facts <- cpp_launch_facts()
  if (!is_set("SLURM_STEP_NUM_TASKS") || is_set("OMPI_COMM_WORLD_SIZE") || facts$slave) {
    return("none")
  }
  if (is.na(facts$size)) "bare" else "pmi"
}

# In a shell from `srun --pty`, only the first task goes on to run R.
refuse_unconnected_copies <- function() {
  tasks <- Sys.getenv("SLURM_STEP_NUM_TASKS")
  if (srun_kind() == "bare" && tasks != "1" && !nzchar(Sys.getenv("SLURM_PTY_PORT"))) {
    abort(
      sprintf("srun has started %s copies of R without PMIx, so they are not connected.", tasks),
      "rmpipp_spawn_error",
      c(
        "Start the job with `srun --mpi=pmix` (`srun --mpi=list` shows whether Slurm has it),",
        "or without srun, as `mpirun -n 1 Rscript master.R`."
      )
    )
  }
}

refuse_spawn_under_srun <- function(facts) {
  if (srun_kind() == "pmi" && facts$size < 2L) {
    abort(
      "srun has started one rank, and under srun MPI cannot spawn more.", "rmpipp_spawn_error",
      c(
        "Give srun a task for each slave too (`--ntasks`), or use `mpirun -n 1 Rscript master.R`.",
        "To spawn on this task's own cores, give srun `--mpi=none`: Slurm's default may be PMIx."
      )
    )
  }
}

# A lone task that srun does not connect is a process like any other. While these variables are
# set, Open MPI 4 aborts, and a started MPI looks like srun's.
prepare_srun <- function() {
  refuse_unconnected_copies()
  if (srun_kind() == "bare") Sys.unsetenv(c("SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"))
}
