/* Overfills the timeline. Then rank 0 waits and rank 1 computes until they are killed. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; rank == 1 && i < 120000; ++i) MPI_Bcast(&rank, 1, MPI_INT, 0, MPI_COMM_SELF);
  if (rank == 0) MPI_Recv(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pause();
  return MPI_Finalize();
}
