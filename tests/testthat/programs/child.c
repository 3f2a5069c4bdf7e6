/* Spawned by R: takes a number from a broadcast, and gives rank times that to a sum. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Comm parent;
  MPI_Comm all;
  int rank = 0;
  int number = 0;
  char word[6] = "";
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&parent);

  MPI_Bcast(&number, 1, MPI_INT, 0, parent);
  MPI_Send(&number, 1, MPI_INT, 0, 1, parent);

  MPI_Intercomm_merge(parent, 1, &all);
  MPI_Comm_rank(all, &rank);
  MPI_Bcast(&number, 1, MPI_INT, 0, all);
  double share = strtod(argv[1], NULL) * number * rank;
  MPI_Reduce(&share, NULL, 1, MPI_DOUBLE, MPI_SUM, 0, all);
  MPI_Bcast(word, 5, MPI_CHAR, 0, all);
  MPI_Send(word, 6, MPI_CHAR, 0, 2, all);

  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&parent);
  return MPI_Finalize();
}
