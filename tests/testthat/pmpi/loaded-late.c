/* A library for dyn.load(), which brings MPI into R as other R packages do. */
#include <mpi.h>
#include <stddef.h>

void sum_ranks(int* sum) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, sum);
  MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
}
