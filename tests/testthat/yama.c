/* Preloaded, it plays Yama at the scope in YAMA_SCOPE, for root too. The folder YAMA_DIR gets a
   file for each process that has named a reader, and one for each refusal. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static FILE* open_note(const char* kind, long pid, const char* mode) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s-%ld", getenv("YAMA_DIR"), kind, pid);
  return fopen(path, mode);
}

static void note(const char* kind, long value) {
  FILE* file = open_note(kind, getpid(), "w");
  fprintf(file, "%ld\n", value);
  fclose(file);
}

static long read_number(FILE* file, const char* format) {
  long number = 0;
  if (file == NULL) return 0;
  if (fscanf(file, format, &number) != 1) number = 0;
  fclose(file);
  return number;
}

static int descends_from(long pid, long ancestor) {
  while (pid > 0 && pid != ancestor) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    pid = read_number(fopen(path, "r"), "%*d (%*[^)]) %*c %ld");
  }
  return pid > 0;
}

int prctl(int option, ...) {
  unsigned long values[4];
  va_list list;
  va_start(list, option);
  for (int i = 0; i < 4; ++i) values[i] = va_arg(list, unsigned long);
  va_end(list);
  if (option != PR_SET_PTRACER) {
    return syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
  }
  note("reader", (long)values[0]);
  /* The kernel may have Yama too. */
  syscall(SYS_prctl, option, values[0], 0, 0, 0);
  return 0;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec* local, unsigned long local_count,
                         const struct iovec* remote, unsigned long remote_count,
                         unsigned long flags) {
  const long reader = read_number(open_note("reader", pid, "r"), "%ld");
  const int is_related =
      descends_from(pid, getpid()) || reader == -1 || descends_from(getpid(), reader);
  if (!is_related || atoi(getenv("YAMA_SCOPE")) > 1) {
    note("refused", pid);
    errno = EPERM;
    return -1;
  }
  note("read", pid);
  return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
