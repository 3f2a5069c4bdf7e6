/* Preloaded, it plays an MPI that cannot spawn. */
#include <mpi.h>

int MPI_Comm_spawn_multiple(int count, char* commands[], char** arguments[], const int counts[],
                            const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm* children,
                            int codes[]) {
  return MPI_ERR_SPAWN;
}
