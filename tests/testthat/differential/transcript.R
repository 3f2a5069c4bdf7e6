# Attaches the package under test. `note()` writes a call, its value and its visibility to this
# process's transcript.
library(Sys.getenv("MPI_PACKAGE"), character.only = TRUE)

note <- function(code) {
  result <- withVisible(code)
  shown <- if (result$visible) "=>" else "=> invisible"
  cat(
    deparse1(substitute(code)), shown, deparse1(result$value), "\n",
    file = paste0("transcript-", mpi.comm.rank(0)), append = TRUE
  )
}
