// All that is peculiar to MPICH and its relatives, such as Intel MPI, Cray MPICH and MVAPICH.
#include <fnmatch.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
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

constexpr const char* kNetworkVariable = "MPIR_CVAR_CH4_NETMOD";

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

// A build with both takes UCX, over which MPICH 5.0.2 loses messages between a parent and the
// processes that it has spawned. Over OFI it does not.
bool would_choose_ucx() {
  return std::getenv(kNetworkVariable) == nullptr && banner_has("*ch4:ucx[ ,]ofi*");
}

// Within a host the choice costs nothing. Other jobs may have ranks that do not use rmpipp.
bool is_free_to_choose() {
  return std::getenv(kStandbyVariable) == nullptr ? !is_awaited() : is_on_one_host();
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
  if (would_choose_ucx() && is_free_to_choose()) setenv(kNetworkVariable, "ofi", 1);
  // A blocking call spins, and where ranks outnumber CPUs that starves those that it waits for.
  if (crowding() > 1) {
    setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1", 0);
    setenv("I_MPI_THREAD_YIELD", "1", 0);
  }
  check(MPI_Init(nullptr, nullptr), "start");
}

void finalize() { MPI_Finalize(); }

// Hydra lets the others wait for ever for a rank that never started MPI. After one that did, it
// kills them and exits with a mixture of all statuses. PMI's own command for this needs no MPI.
void end_job(int status) {
  const char* line = std::getenv("PMI_FD");
  if (line == nullptr || !is_launcher(name_of(getppid()))) return;
  let_output_drain();
  dprintf(static_cast<int>(std::strtol(line, nullptr, 10)), "cmd=abort exitcode=%d\n", status);
}

bool means_lost_rank(int /*error_class*/) { return false; }

std::optional<std::string> librarys_obstacle_to_spawn() {
  if (has_started() && would_choose_ucx()) {
    return std::string("Over UCX, this MPICH cannot be trusted to spawn. It can with ") +
           kNetworkVariable + "=ofi in the job's environment.";
  }
  if (launcher() != nullptr) return std::nullopt;
  // It runs whatever `mpiexec` is on the PATH, and waits for ever if that does not know what to do.
  constexpr const char* kQuestion =
      "mpiexec --version 2>&1 | head -n 2 | tr -d '\\n' | "
      "grep -Eq 'Intel|HYDRA.*Version: +(4\\.[1-9]|[5-9]|[1-9][0-9])' && echo yes";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> answer(popen(kQuestion, "r"), pclose);
  if (answer && std::fgetc(answer.get()) == 'y') return std::nullopt;
  return "Without a launcher, MPICH spawns only if `mpiexec` on the PATH is that of MPICH 4.1 or "
         "later.";
}

// Spawned processes get the launcher's environment, but need this process's network.
void adapt_spawn(std::vector<std::string>& command, Batches& batches) {
  const char* network = std::getenv(kNetworkVariable);
  if (network == nullptr) return;
  std::vector<Setting>& info = batches.at(0).info;
  const auto path =
      std::find_if(info.begin(), info.end(), [](const Setting& one) { return one.key == "path"; });
  if (path != info.end()) {
    command.at(0).insert(0, path->value + "/");
    info.erase(path);
  }
  const std::string script = std::string(kNetworkVariable) + R"(=$0 exec "$@")";
  command.insert(command.begin(), {"/bin/sh", "-c", script, network});
}

// Hydra goes round its hosts as often as it takes, and binds nothing unasked.
Batches place_spawn(int count, bool /*oversubscribe*/) { return {{count, {}}}; }

Batches spread_spawn(const std::vector<std::string>& hosts, int count) {
  return deal_to_hosts(hosts, count);
}

bool waits_for_orphans(const std::string& /*process_name*/) { return false; }
bool hangs_after_refused_spawn(const std::string& /*process_name*/) { return false; }

}  // namespace rmpipp::mpi
