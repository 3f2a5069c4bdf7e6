// A slave that greets its master with the byte order mark and protocol version in GREETING.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct Greeting {
  uint32_t byte_order, protocol;
  int32_t pid;
  char host[256];
};

int main(void) {
  struct Greeting all[2], own = {0, 0, 1, "elsewhere"};
  MPI_Comm parent, merged;
  sscanf(getenv("GREETING"), "%x %u", &own.byte_order, &own.protocol);
  MPI_Init(NULL, NULL);
  MPI_Comm_get_parent(&parent);
  MPI_Intercomm_merge(parent, 1, &merged);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, merged);
  // The master's failure ends the job.
  pause();
}
