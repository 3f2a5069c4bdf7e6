/* What plain MPI takes for the same bytes, into buffers that exist and are warm. Its two ranks come
 * from one mpirun, so they talk through shared memory. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSamples = 9, kLong = 1 << 25 };

static int rank;
static double* given;
static double* got;

static void pass(int from, double* source, int count) {
  if (rank == from) {
    MPI_Send(source, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(got, count, MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void there_and_back(int count) {
  pass(0, given, count);
  pass(1, got, 1);
}

static void allreduce(int count) {
  MPI_Allreduce(given, got, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void broadcast(int count) {
  MPI_Bcast(rank == 0 ? given : got, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static int by_value(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) -
         (*(const double*)left < *(const double*)right);
}

/* Rank 1 must end up with `factor` times what was given. */
static void measure(const char* workload, void (*run)(int), int count, int calls, int factor) {
  double times[kSamples + 1];
  for (int i = 0; i < count; ++i) got[i] = 0;
  for (int sample = 0; sample <= kSamples; ++sample) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double started = MPI_Wtime();
    for (int call = 0; call < calls; ++call) run(count);
    times[sample] = (MPI_Wtime() - started) / calls;
  }
  for (int i = 0; rank == 1 && i < count; ++i) {
    if (got[i] != factor * given[i]) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  qsort(times + 1, kSamples, sizeof(double), by_value);
  if (rank == 0) printf("FIGURE\t%s\tC\t%.9g\ts\n", workload, times[1 + kSamples / 2]);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  given = malloc(kLong * sizeof(double));
  got = malloc(kLong * sizeof(double));
  if (given == NULL || got == NULL) return MPI_Abort(MPI_COMM_WORLD, 1);
  for (int i = 0; i < kLong; ++i) given[i] = i + 0.5;

  measure("call", there_and_back, 1, 10000, 1);
  measure("ship", there_and_back, kLong, 1, 1);
  measure("allreduce1", allreduce, 1, 10000, 2);
  measure("allreduce", allreduce, 1 << 20, 5, 2);
  measure("broadcast", broadcast, kLong, 1, 1);
  free(given);
  free(got);
  return MPI_Finalize();
}
