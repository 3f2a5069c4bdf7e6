// All that differs between versions of Open MPI, or is peculiar to it.
#include <dlfcn.h>
#include <sys/prctl.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "mpi/launched.h"
#include "mpi/native.h"
#include "mpi/orphan_reaper.h"
#include "mpi/quirks.h"
#include "os/connection.h"

namespace rmpipp::mpi {
namespace {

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

// A rank waits for the others in MPI_Init() by spinning, and by naps of 100 microseconds. Where
// ranks outnumber CPUs, that starves those that it waits for. The timer slack stretches the naps.
int init_politely() {
  constexpr double kNapNanoseconds = 100e3;
  if (crowding() <= 1) return MPI_Init(nullptr, nullptr);
  const auto usual_slack = static_cast<std::uintptr_t>(prctl(PR_GET_TIMERSLACK));
  prctl(PR_SET_TIMERSLACK, static_cast<std::uintptr_t>(2 * crowding() * kNapNanoseconds));
  yield_when_idle();
  const int code = MPI_Init(nullptr, nullptr);
  prctl(PR_SET_TIMERSLACK, usual_slack);
  // Open MPI goes by slots, of which a host file may claim more than there are CPUs.
  if (std::getenv("OMPI_MCA_mpi_yield_when_idle") == nullptr) yield_when_idle();
  return code;
}

}  // namespace

const Library& library() {
  static const Library built{Family::open_mpi, "Open MPI", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION};
  return built;
}

void initialize() {
  // Under ULFM, a rank on another host that never spoke to a lost one would not hear of the loss.
  if (OMPI_MAJOR_VERSION >= 5) setenv("OMPI_MCA_mpi_ft_propagator_with_rbcast", "1", 0);
  check(init_politely(), "start");
}

// If a process ends before its launcher has read the end of their connection, PMIx closes the
// socket but takes its number to be still watched. The next process that gets this number is never
// heard, and its spawn hangs. So a spawned process stays until the launcher has hung up too.
void finalize() {
  constexpr std::chrono::seconds kLongestStay{5};
  constexpr std::chrono::milliseconds kBetweenLooks{1};
  std::optional<ConnectionWatch> line;
  if (const auto port = launchers_port(); port && was_spawned()) line.emplace(*port);
  MPI_Finalize();
  orphan_reaper::dismiss();
  const auto deadline = std::chrono::steady_clock::now() + kLongestStay;
  while (line && line->is_half_closed() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

// mpirun sees to that by itself.
void end_job(int /*status*/) {}

bool means_lost_rank([[maybe_unused]] int error_class) {
#ifdef MPI_ERR_PROC_FAILED
  return error_class == MPI_ERR_PROC_FAILED || error_class == MPI_ERR_PROC_FAILED_PENDING ||
         error_class == MPI_ERR_REVOKED;
#else
  return false;
#endif
}

std::optional<int> source_to_await(const Comm& /*comm*/, int /*tag*/) { return kAnyPeer; }

std::optional<std::string> obstacle_to_lone_spawn() { return std::nullopt; }

bool spawns_once_on_other_hosts() { return false; }

Batches place_spawn(int count, bool oversubscribe) {
  Batch batch{count, {{"bind_to", "none"}}};
  if (oversubscribe) batch.info.push_back({"map_by", "slot:OVERSUBSCRIBE"});
  return {batch};
}

// An info value holds 255 bytes, and Open MPI keeps to the counts of neither a list of hosts nor a
// host file. So each host has a batch of its own. Their free slots are not known here, and a spawn
// that Open MPI 4 refuses makes its mpirun hang.
Batches spread_spawn(const std::vector<std::string>& hosts, int count) {
  Batches batches;
  for (const HostShare& share : deal_to_hosts(hosts, count)) {
    batches.push_back({share.ranks, {{"host", share.entry()}}});
  }
  // These hold for the whole spawn, and Open MPI 5 refuses them a second time.
  batches.front().info.push_back({"bind_to", "none"});
  batches.front().info.push_back({"map_by", "node:OVERSUBSCRIBE"});
  return batches;
}

// Open MPI 5's mpirun is prterun, and its daemon on other hosts is prted. A lasting set of daemons,
// which other jobs may use, names its jobs after prte instead.
bool waits_for_orphans(const std::string& process_name) {
  const char* job = std::getenv("PMIX_NAMESPACE");
  return job != nullptr && std::string(job).rfind("prterun-", 0) == 0 &&
         (process_name == "prterun" || process_name == "prted");
}

bool hangs_after_refused_spawn(const std::string& process_name) {
  return OMPI_MAJOR_VERSION < 5 && is_launcher(process_name);
}

}  // namespace rmpipp::mpi
