#include "mpi/quirks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <map>
#include <thread>
#include <utility>

#include "mpi/native.h"
#include "mpi/orphan_reaper.h"
#include "os/connection.h"
#include "os/descriptor.h"
#include "os/limits.h"

namespace rmpipp::mpi {
namespace {

std::optional<int> first_number(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* text = std::getenv(variable)) {
      return static_cast<int>(std::strtol(text, nullptr, 10));
    }
  }
  return std::nullopt;
}

// The variable reads like "1234.0;tcp4://127.0.0.1:5678".
std::optional<Port> launchers_port() {
  const char* address = std::getenv("PMIX_SERVER_URI2");
  const char* colon = address != nullptr ? std::strrchr(address, ':') : nullptr;
  if (colon == nullptr) return std::nullopt;
  return static_cast<Port>(std::strtol(colon + 1, nullptr, 10));
}

// Open MPI's setting for this takes effect only at the end of MPI_Init().
void yield_when_idle() {
  using Setter = bool (*)(bool);
  if (void* set = dlsym(RTLD_DEFAULT, "opal_progress_set_yield_when_idle")) {
    reinterpret_cast<Setter>(set)(true);
  }
}

// The launcher may have bound a rank to one CPU of many, but never a spawned one.
double ranks_per_cpu() {
  const auto cpus = was_spawned() ? usable_cpus() : sysconf(_SC_NPROCESSORS_ONLN);
  return launched_ranks_on_host().value_or(1) / static_cast<double>(cpus);
}

// A rank waits for the others in MPI_Init() by spinning, and by naps of 100 microseconds. Where
// ranks outnumber CPUs, that starves those that it waits for. The timer slack stretches the naps.
int init_politely() {
  constexpr double kNapNanoseconds = 100e3;
  const double crowding = ranks_per_cpu();
  if (crowding <= 1) return MPI_Init(nullptr, nullptr);
  const auto usual_slack = static_cast<std::uintptr_t>(prctl(PR_GET_TIMERSLACK));
  prctl(PR_SET_TIMERSLACK, static_cast<std::uintptr_t>(2 * crowding * kNapNanoseconds));
  yield_when_idle();
  const int code = MPI_Init(nullptr, nullptr);
  prctl(PR_SET_TIMERSLACK, usual_slack);
  // Open MPI goes by slots, of which a host file may claim more than there are CPUs.
  if (std::getenv("OMPI_MCA_mpi_yield_when_idle") == nullptr) yield_when_idle();
  return code;
}

}  // namespace

void start(Permit /*permit*/) {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0) {
    throw Error("MPI was finalized in this process, and cannot start again. Start a new R.");
  }
  if (is_running()) return;
  // Under ULFM, a rank on another host that never spoke to a lost one would not hear of the loss.
  if (OMPI_MAJOR_VERSION >= 5) setenv("OMPI_MCA_mpi_ft_propagator_with_rbcast", "1", 0);
  // Without mpirun, MPI_Init forks a daemon that would pass this R's input on to the first slave.
  const Descriptor input(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (input && nothing) dup2(nothing.get(), STDIN_FILENO);
  const int code = init_politely();
  if (input) dup2(input.get(), STDIN_FILENO);
  check(code, "start");
}

// If a process ends before its launcher has read the end of their connection, PMIx closes the
// socket but takes its number to be still watched. The next process that gets this number is never
// heard, and its spawn hangs. So a spawned process stays until the launcher has hung up too.
void finish(Permit /*permit*/) {
  constexpr std::chrono::seconds kLongestStay{5};
  constexpr std::chrono::milliseconds kBetweenLooks{1};
  std::optional<ConnectionWatch> line;
  if (const auto port = launchers_port(); port && was_spawned()) line.emplace(*port);
  tend_abandoned();
  free_abandoned();
  MPI_Finalize();
  orphan_reaper::dismiss();
  const auto deadline = std::chrono::steady_clock::now() + kLongestStay;
  while (line && line->is_half_closed() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

std::vector<int> built_version() {
  return {OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION};
}

bool means_lost_rank([[maybe_unused]] int error_class) {
#ifdef MPI_ERR_PROC_FAILED
  return error_class == MPI_ERR_PROC_FAILED || error_class == MPI_ERR_PROC_FAILED_PENDING ||
         error_class == MPI_ERR_REVOKED;
#else
  return false;
#endif
}

Batches place_spawn(int count, bool oversubscribe) {
  Batch batch{count, {{"bind_to", "none"}}};
  if (oversubscribe) batch.info.push_back({"map_by", "slot:OVERSUBSCRIBE"});
  return {batch};
}

// An info value holds 255 bytes, and Open MPI keeps to the counts of neither a list of hosts nor a
// host file. So each host has a batch of its own. Their free slots are not known here, and a spawn
// that Open MPI 4 refuses makes its mpirun hang.
Batches spread_spawn(const std::vector<std::string>& hosts, int count) {
  std::map<std::string, int> shares;
  for (int i = 0; i < count; ++i) ++shares[hosts.at(i % hosts.size())];
  Batches batches;
  for (const std::string& host : hosts) {
    const int share = std::exchange(shares[host], 0);
    if (share > 0) batches.push_back({share, {{"host", host + ":" + std::to_string(share)}}});
  }
  // These hold for the whole spawn, and Open MPI 5 refuses them a second time.
  batches.front().info.push_back({"bind_to", "none"});
  batches.front().info.push_back({"map_by", "node:OVERSUBSCRIBE"});
  return batches;
}

std::optional<int> launched_world_size() {
  if (auto size = first_number({"OMPI_COMM_WORLD_SIZE"})) return size;
  if (!launched_rank()) return std::nullopt;
  return first_number({"SLURM_STEP_NUM_TASKS"});
}

// Only Open MPI 4 can be built for Slurm's older interface, PMI-2.
std::optional<int> launched_rank() {
  if (auto rank = first_number({"OMPI_COMM_WORLD_RANK", "PMIX_RANK"})) return rank;
  return OMPI_MAJOR_VERSION < 5 ? first_number({"PMI_RANK"}) : std::nullopt;
}

std::optional<int> launched_ranks_on_host() { return first_number({"OMPI_COMM_WORLD_LOCAL_SIZE"}); }

std::optional<int> launched_universe_size() { return first_number({"OMPI_UNIVERSE_SIZE"}); }

bool is_first_on_host() { return first_number({"OMPI_COMM_WORLD_LOCAL_RANK"}).value_or(0) == 0; }

bool was_spawned() { return std::getenv("OMPI_PARENT_PORT") != nullptr; }

bool is_awaited() { return launched_world_size().value_or(1) > 1 || was_spawned(); }

// Debian's names end in ".openmpi". Slurm's daemon is left out, since it adopts orphans too.
bool is_launcher(const std::string& process_name) {
  const std::string stem = process_name.substr(0, process_name.find('.'));
  return stem == "mpirun" || stem == "mpiexec" || stem == "orterun" || stem == "orted" ||
         stem == "prterun" || stem == "prted" || stem == "prte";
}

// Open MPI 5's mpirun is prterun, and its daemon on other hosts is prted. A lasting set of daemons,
// which other jobs may use, names its jobs after prte instead.
bool waits_for_orphans(const std::string& process_name) {
  const char* job = std::getenv("PMIX_NAMESPACE");
  return job != nullptr && std::string(job).rfind("prterun-", 0) == 0 &&
         (process_name == "prterun" || process_name == "prted");
}

}  // namespace rmpipp::mpi
