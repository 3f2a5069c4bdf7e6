// All that is peculiar to MPICH and its relatives, such as Intel MPI, Cray MPICH and MVAPICH.
#include <dlfcn.h>
#include <fnmatch.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "mpi/launched.h"
#include "mpi/native.h"
#include "mpi/quirks.h"
#include "os/clock.h"
#include "os/process.h"

namespace rmpipp::mpi {
namespace {

// It can be asked before MPI starts.
bool banner_has(const char* pattern) {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return fnmatch(pattern, text.data(), 0) == 0;
}

// They share one binary interface, so a site may put any of them under a program.
std::string loaded_relative() {
  if (banner_has("Open MPI*")) {
    throw Error(
        "rmpipp was built for MPICH, but another package has loaded Open MPI into this R. "
        "Use one MPI for both, or install_rmpi_shim() in place of Rmpi.");
  }
  if (banner_has("*Intel(R) MPI*")) return "Intel MPI";
  if (banner_has("*CRAY MPICH*")) return "Cray MPICH";
  return banner_has("*MVAPICH*") ? "MVAPICH" : "MPICH";
}

// Hydra drops what it has not read yet when it ends a job.
void let_output_drain() {
  const Seconds deadline = monotonic_now() + 1;
  std::fflush(nullptr);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    int unread = 0;
    while (ioctl(output, FIONREAD, &unread) == 0 && unread > 0 && monotonic_now() < deadline) {
      sleep_for(0.002);
    }
  }
}

}  // namespace

const Library& library() {
  static const Library loaded{Family::mpich, loaded_relative()};
  return loaded;
}

void initialize() {
  // A blocking call spins, and where ranks outnumber CPUs that starves those that it waits for.
  if (crowding() > 1) {
    setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1", 0);
    setenv("I_MPI_THREAD_YIELD", "1", 0);
  }
  check(MPI_Init(nullptr, nullptr), "start");
}

// UCX would warn on standard output of a late message that nobody needs, and of MPICH's own leaks.
void finalize() {
  using Setter = int (*)(const char*, const char*);
  if (void* set = dlsym(RTLD_DEFAULT, "ucs_global_opts_set_value")) {
    reinterpret_cast<Setter>(set)("LOG_LEVEL", "error");
  }
  MPI_Finalize();
}

// Hydra lets the others wait for ever for a rank that never started MPI. After one that did, it
// kills them and exits with a mixture of all statuses. PMI's own command for this needs no MPI.
void end_job(int status) {
  const char* line = std::getenv("PMI_FD");
  if (line == nullptr || !is_launcher(name_of(getppid()))) return;
  let_output_drain();
  dprintf(static_cast<int>(std::strtol(line, nullptr, 10)), "cmd=abort exitcode=%d\n", status);
}

bool means_lost_rank(int /*error_class*/) { return false; }

// Over UCX, MPICH 5.0.2 never completes a receive from any source whose message has come already.
std::optional<int> source_to_await(const Comm& comm, int tag) {
  int found = 0;
  MPI_Status status;
  check(MPI_Iprobe(MPI_ANY_SOURCE, tag, native(comm), &found, &status), "look for a message");
  return found != 0 ? std::optional(status.MPI_SOURCE) : std::nullopt;
}

// Such a process runs whatever `mpiexec` is on the PATH, and waits for ever if that does not know
// what to do.
std::optional<std::string> obstacle_to_lone_spawn() {
  constexpr const char* kQuestion =
      "mpiexec --version 2>&1 | head -n 2 | tr -d '\\n' | "
      "grep -Eq 'Intel|HYDRA.*Version: +(4\\.[1-9]|[5-9]|[1-9][0-9])' && echo yes";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> answer(popen(kQuestion, "r"), pclose);
  if (answer && std::fgetc(answer.get()) == 'y') return std::nullopt;
  return "Without a launcher, MPICH spawns only if `mpiexec` on the PATH is that of MPICH 4.1 or "
         "later.";
}

// Hydra's daemon ends with its last process, and mpiexec then writes to the closed connection.
bool spawns_once_on_other_hosts() { return true; }

// Hydra goes round its hosts as often as it takes, and binds nothing unasked.
Batches place_spawn(int count, bool /*oversubscribe*/) { return {{count, {}}}; }

// Of several batches, Hydra heeds only the last one's hosts.
Batches spread_spawn(const std::vector<std::string>& hosts, int count) {
  constexpr std::size_t kLongestList = 900;
  std::string list;
  for (const HostShare& share : deal_to_hosts(hosts, count)) {
    list += (list.empty() ? "" : ",") + share.entry();
  }
  if (list.size() > kLongestList) {
    throw Error("With MPICH, the names in `hosts` may take " + std::to_string(kLongestList) +
                " bytes. Leave `hosts` out, and give the launcher a host file.");
  }
  return {{count, {{"host", list}}}};
}

bool waits_for_orphans(const std::string& /*process_name*/) { return false; }
bool hangs_after_refused_spawn(const std::string& /*process_name*/) { return false; }

}  // namespace rmpipp::mpi
