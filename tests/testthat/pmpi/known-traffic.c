/* Three ranks exchange amounts that test-profile-pmpi.R knows. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const int kRanks = 3;
static double in[1000];
static double out[1000];

static void point_to_point(int rank) {
  const int next = (rank + 1) % kRanks;
  MPI_Request requests[2];
  for (int i = 0; i < 5; ++i) {
    if (rank == 0) MPI_Send(in, 10, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(out, 1000, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Send(in, 10, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);

  MPI_Irecv(out, 1000, MPI_DOUBLE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(in, 7, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

  MPI_Recv_init(out, 1000, MPI_DOUBLE, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(in, 3, MPI_CHAR, next, 2, MPI_COMM_WORLD, &requests[1]);
  for (int i = 0; i < 2; ++i) {
    int index = 0;
    MPI_Startall(2, requests);
    for (int j = 0; j < 3; ++j) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void collectives(int rank) {
  const int counts[] = {1, 2, 3};
  const int starts[] = {0, 1, 3};
  MPI_Allreduce(MPI_IN_PLACE, out, 100, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 2) {
    MPI_Gatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, counts, starts, MPI_INT, 2,
                MPI_COMM_WORLD);
  } else {
    MPI_Gatherv(in, counts[rank], MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 2, MPI_COMM_WORLD);
  }

  /* The same handle comes back with other members: first reversed, then in order. */
  for (int direction = -1; direction <= 1; direction += 2) {
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, direction * rank, &comm);
    MPI_Bcast(in, 1000, MPI_CHAR, 0, comm);
    MPI_Comm_free(&comm);
  }
}

/* Rank 1 is late. Rank 2 sleeps between polls for it, and rank 0 blocks for rank 2. */
static void straggle(int rank) {
  MPI_Request request;
  if (rank == 1) usleep(500000);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = rank != 2; !done; usleep(20000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  point_to_point(rank);
  collectives(rank);

  if (fork() == 0) exit(0);
  wait(NULL);

  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (MPI_Ssend(in, 1, MPI_DOUBLE, 99, 0, MPI_COMM_WORLD) == MPI_SUCCESS) return EXIT_FAILURE;

  straggle(rank);
  return MPI_Finalize();
}
