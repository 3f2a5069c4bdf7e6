/* Preloaded, it plays a host of 64 CPUs on which rank i is bound to the ith range in BOUND_TO, such
   as "0-7 8-15". Without ranges, each has them all. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank_of(pid_t pid) {
  char path[64];
  char* entry = NULL;
  size_t size = 0;
  int rank = -1;
  snprintf(path, sizeof path, "/proc/%d/environ", pid != 0 ? pid : getpid());
  FILE* file = fopen(path, "r");
  if (file == NULL) return rank;
  while (getdelim(&entry, &size, 0, file) > 0) {
    sscanf(entry, "OMPI_COMM_WORLD_RANK=%d", &rank);
    sscanf(entry, "PMI_RANK=%d", &rank);
  }
  free(entry);
  fclose(file);
  return rank;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* set) {
  const char* ranges = getenv("BOUND_TO");
  int first = 0, last = 63, used = 0;
  for (int rank = ranges != NULL ? rank_of(pid) : -1; rank >= 0; --rank, ranges += used) {
    if (sscanf(ranges, "%d-%d%n", &first, &last, &used) != 2) break;
  }
  CPU_ZERO_S(size, set);
  for (int cpu = first; cpu <= last; ++cpu) CPU_SET_S(cpu, size, set);
  return 0;
}
