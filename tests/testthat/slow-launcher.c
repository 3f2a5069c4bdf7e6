/* Preloaded, it holds mpirun up after each short reply to a rank, as a busy host may. */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { kShortReply = 24, kDelayMicroseconds = 100000 };

ssize_t writev(int descriptor, const struct iovec* pieces, int count) {
  const ssize_t written = syscall(SYS_writev, descriptor, pieces, count);
  const char* name = program_invocation_short_name;
  const int is_launcher = strcmp(name, "mpirun") == 0 || strcmp(name, "prterun") == 0;
  if (is_launcher && written > 0 && written <= kShortReply) usleep(kDelayMicroseconds);
  return written;
}
