/* Preloaded, it puts slaves and SPMD rank 1 on a host whose clock is an hour ahead. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static int elsewhere;

__attribute__((constructor)) static void choose_host(void) {
  const char* rank = getenv(getenv("PMI_RANK") != NULL ? "PMI_RANK" : "OMPI_COMM_WORLD_RANK");
  elsewhere = getenv("RMPIPP_SCRIPT") != NULL || (rank != NULL && strcmp(rank, "1") == 0);
}

int uname(struct utsname* system) {
  const int result = (int)syscall(SYS_uname, system);
  if (elsewhere) strcpy(system->nodename, "ahead");
  return result;
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (elsewhere && clock == CLOCK_REALTIME) time->tv_sec += 3600;
  return result;
}
