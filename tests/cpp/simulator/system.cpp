// The clock, the processes and the report files of the simulated hosts, and the parts of MPI that
// the simulator does not have.
#include <cstring>

#include "engine/core/watchdog.h"
#include "engine/plain/plain.h"
#include "engine/pool/spawn_notice.h"
#include "mpi/launched.h"
#include "mpi/readers.h"
#include "mpi/tolerance.h"
#include "os/clock.h"
#include "os/doorbell.h"
#include "os/limits.h"
#include "os/process.h"
#include "os/remote_memory.h"
#include "os/run_folder.h"
#include "simulator/world.h"

namespace rmpipp {
namespace {

[[noreturn]] void refuse(const char* what) {
  throw Error(std::string(what) + " is not simulated.");
}

const sim::Process& process_with(pid_t pid) {
  return *sim::world().scheduler.processes().at(pid - 1);
}

}  // namespace

Seconds monotonic_now() {
  sim::World& world = sim::world();
  if (world.conditions.preemption > 0 && world.random.chance(world.conditions.preemption)) {
    world.scheduler.pass(world.random.spread(1e-6, 3e-2));
  }
  return world.scheduler.now();
}

// Any sleep may last longer than it was meant to. These do, to spare turns in which nothing
// happens.
void sleep_for(Seconds duration) { sim::world().scheduler.nap(std::min(duration * 64, 0.05)); }
void spin(Seconds /*quiet*/) { sim::world().scheduler.nap(1e-3); }

// Nobody can ring it, so every rank polls.
const OwnDoorstep& own_doorstep() {
  static Doorstep step;
  static const OwnDoorstep own{{}, &step};
  return own;
}
void Doorbell::sleep(Seconds duration) { sleep_for(duration); }
void Doorbell::wake_owner() {}

std::string host_name() { return sim::world().scheduler.current()->host; }
pid_t own_pid() { return sim::world().scheduler.current()->pid; }
ProcessWatch::ProcessWatch(pid_t pid) : pid_(pid) {}
bool ProcessWatch::gone() const { return process_with(pid_).has_ended(); }

int usable_cpus() { return 1; }
bool outnumber_cpus(const std::vector<pid_t>& /*sharers*/) { return false; }
bool memory_has_room(std::uint64_t /*size*/) { return true; }

bool shortcuts_allowed() { return sim::world().conditions.has_shortcuts; }
Origin own_origin() { return {own_pid(), 0, 0}; }
bool can_read(const Origin& origin) {
  return shortcuts_allowed() && process_with(origin.pid).host == host_name();
}
bool read_remote(pid_t /*pid*/, std::uint64_t address, void* into, std::size_t size) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): all processes share one address space
  if (size > 0) std::memcpy(into, reinterpret_cast<const void*>(address), size);
  return true;
}

RunId run_id() { return {}; }
void join_run(RunId /*id*/) {}
void announce_failed_exit(const std::string& /*rank*/, int /*status*/,
                          const std::string& /*cause*/) {}

SavedReport save_report(const Report& report, const std::string& /*directory*/) {
  sim::world().reports.push_back(report);
  return {"report", {}};
}

// A blocking call that hangs fails the run, so no guard is needed.
namespace watchdog {
Guard::Guard(Watch /*watch*/) {}
Guard::~Guard() = default;
void catch_sigterm() {}
void remember(const Snapshot& /*snapshot*/, bool /*detailed*/, Rank /*rank*/,
              const std::string& /*directory*/, Seconds /*lease*/) {}
void note_command(const std::string& /*command*/) {}
void forget() {}
// It comes once in seconds, and so is no part of what a call costs in a model.
bool wants_fresh_state() {
  return !sim::world().conditions.model && sim::world().random.chance(0.02);
}
bool is_asked_for_stacks() {
  return !sim::world().conditions.model && sim::world().random.chance(0.002);
}
void note_waiting(bool /*is_waiting*/) {}
}  // namespace watchdog

namespace mpi {
const Library& library() {
  static const Library simulated{Family::open_mpi, "the simulator"};
  return simulated;
}
bool spawns_once_on_other_hosts() { return false; }
bool has_standby() { return false; }
std::optional<std::string> obstacle_to_spawn() { return std::nullopt; }
Words advise_against_spawn(int /*slaves*/) { return {}; }
Batches place_spawn(int count, bool /*oversubscribe*/) { return {{count, {}}}; }
Batches spread_spawn(const std::vector<std::string>& /*hosts*/, int count) { return {{count, {}}}; }
void let_ranks_read(const std::vector<pid_t>& /*ranks*/) {}
std::vector<int> balance_grid(int /*ranks*/, std::vector<int> /*extents*/) {
  refuse("A grid's shape");
}
bool survives_lost_ranks() { return false; }
std::vector<int> lost_ranks(const Comm& /*comm*/) { refuse("A lost rank"); }
void revoke(const Comm& /*comm*/) { refuse("A lost rank"); }
Vote::Vote(const Comm& /*comm*/, bool /*assent*/) { refuse("A lost rank"); }
std::optional<bool> Vote::outcome() { refuse("A lost rank"); }
}  // namespace mpi

namespace plain {
bool take_hello(const mpi::Comm& /*comm*/, Rank /*from*/) { refuse("Plain MPI"); }
std::unique_ptr<Transfer> send(const mpi::Comm& /*comm*/, const Send& /*send*/,
                               const Payload& /*payload*/) {
  refuse("Plain MPI");
}
std::unique_ptr<Transfer> receive(const mpi::Comm& /*comm*/, const Receive& /*receive*/,
                                  Allocator /*allocate*/) {
  refuse("Plain MPI");
}
std::unique_ptr<Transfer> probe(const mpi::Comm& /*comm*/, const Probe& /*probe*/) {
  refuse("Plain MPI");
}
Items collect(mpi::Permit /*permit*/, const mpi::Comm& /*comm*/, const Fingerprint& /*fingerprint*/,
              const Payloads& /*payloads*/, const Allocator& /*allocate*/) {
  refuse("Plain MPI");
}
}  // namespace plain

}  // namespace rmpipp
