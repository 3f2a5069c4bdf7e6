/* Pi by the midpoint rule: the area under 4 / (1 + x^2) from 0 to 1. It knows nothing of rmpipp.
 *
 *   mpicc -g -O2 midpoint-pi.c -o midpoint-pi
 *   mpirun -n 4 ./midpoint-pi 200000000
 *
 * vignette("profiling", package = "rmpipp") shows how to see where its time goes.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double area_of_every_nth_strip(long first, long step, long strips) {
  const double width = 1.0 / (double)strips;
  double heights = 0;
  for (long strip = first; strip < strips; strip += step) {
    const double x = ((double)strip + 0.5) * width;
    heights += 4 / (1 + x * x);
  }
  return heights * width;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  long strips = 10000000;
  if (rank == 0 && argc > 1) strips = strtol(argv[1], NULL, 10);
  MPI_Bcast(&strips, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  if (strips < 1) {
    if (rank == 0) fprintf(stderr, "The number of strips must be a positive whole number.\n");
    MPI_Finalize();
    return EXIT_FAILURE;
  }

  const double area = area_of_every_nth_strip(rank, ranks, strips);
  double pi = 0;
  MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("pi is about %.12f, from %ld strips on %d ranks\n", pi, strips, ranks);

  MPI_Finalize();
  return EXIT_SUCCESS;
}
