// The start and the end of MPI, and the room that it has.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "mpi/launched.h"
#include "mpi/native.h"
#include "os/descriptor.h"
#include "os/limits.h"

namespace rmpipp::mpi {
namespace {

void refuse_copies(const Words& explanation) {
  std::string text;
  for (const std::string& line : explanation) text += (text.empty() ? "" : "\n  ") + line;
  if (!text.empty()) throw Error(text);
}

}  // namespace

void start(Permit /*permit*/) {
  if (has_started() && !is_running()) {
    throw Error("MPI was finalized in this process, and cannot start again. Start a new R.");
  }
  if (!is_running()) {
    refuse_copies(explain_unconnected());
    forget_foreign_launcher();
    if (has_standby()) unlink(std::getenv(kStandbyVariable));
    // Without mpirun, MPI_Init forks a daemon that would pass this R's input on to the first slave.
    const Descriptor input(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (input && nothing) dup2(nothing.get(), STDIN_FILENO);
    initialize();
    if (input) dup2(input.get(), STDIN_FILENO);
  }
  refuse_copies(explain_unconnected(Comm::world().size()));
  // Since MPI 4, the errors of calls without a communicator go to this one's handler.
  Comm::self();
}

void finish(Permit /*permit*/) {
  tend_abandoned();
  free_abandoned();
  finalize();
}

bool has_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

bool is_running() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return has_started() && finalized == 0;
}

int universe_size() {
  // MPICH would start a launcher to ask it.
  if (launcher() == nullptr) return 1;
  if (const auto told = launched_universe_size()) return *told;
  int* size = nullptr;
  int is_known = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, static_cast<void*>(&size), &is_known);
  return is_known != 0 && *size > 0 ? *size : scheduled_slots().value_or(usable_cpus());
}

}  // namespace rmpipp::mpi
