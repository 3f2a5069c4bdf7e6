#include "engine/core/watchdog.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <thread>

#include "diagnose/report.h"
#include "diagnose/verdict.h"
#include "diagnose/wording.h"
#include "engine/core/status_writer.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/signals.h"

namespace rmpipp::watchdog {
namespace {

struct Guarded {
  Watch watch;
  Seconds waited = 0;
};

struct Memory {
  Snapshot snapshot;
  Rank rank = 0;
  std::string directory;
  Seconds taken_at = 0;
  Seconds lease = 0;
  std::string later_command;
};

struct WatchState {
  std::mutex mutex;
  std::optional<Guarded> guarded;
  std::optional<Memory> memory;
  std::optional<MapProgress> progress;
  Seconds progress_at = 0;
  std::uint64_t stack_surveys = 0;
  Descriptor bell{eventfd(0, EFD_CLOEXEC)};
  pid_t owner = getpid();
  std::atomic<bool> terminated{false};
  struct sigaction previous {};
};

constexpr Seconds kBetweenRefreshes = 5;
constexpr int kLingerMilliseconds = 400;

bool spared = false;
std::atomic<bool> waiting{false};
std::atomic<bool> asked_for_stacks{false};
std::atomic<bool> has_memory{false};  // for the signal handler, which cannot lock
Seconds refresh_at = 0;
// Never freed: the thread runs until the process ends.
WatchState* shared = nullptr;

void pass_sigterm_on() {
  sigaction(SIGTERM, &shared->previous, nullptr);
  kill(getpid(), SIGTERM);
}

void on_sigterm(int /*signal*/) {
  // A forked child has the handler, but not the thread.
  if (getpid() != shared->owner) return pass_sigterm_on();
  if (!has_memory) {
    // Open MPI 5 sends SIGKILL to all ranks as soon as one has ended, so the reporter goes first.
    poll(nullptr, 0, kLingerMilliseconds);
    return pass_sigterm_on();
  }
  shared->terminated = true;
  eventfd_write(shared->bell.get(), 1);
}

Snapshot with_own_state(const Memory& memory) {
  Snapshot snapshot = memory.snapshot;
  if (RankState& own = snapshot.ranks.at(memory.rank); !waiting) {
    own.answered = false;
    own.activity = Activity::running;
    own.call.clear();
    own.seconds = 0;
    own.where = {};
  }
  return snapshot;
}

bool knows_whole_job() {
  return shared->memory && shared->memory->rank == 0 && shared->memory->snapshot.ranks.size() > 1;
}

void report_termination(const Memory& memory) {
  const Seconds age = monotonic_now() - memory.taken_at;
  const Snapshot snapshot = with_own_state(memory);
  const std::string progress = shared->progress ? shared->progress->sentence : "";
  std::vector<std::string> details;
  if (!progress.empty()) details.push_back(progress);
  if (!memory.later_command.empty()) {
    details.push_back("Slaves shown as idle may be running a later command: " +
                      memory.later_command);
  }
  const SavedReport saved = save_report(
      {Occasion::terminated, "terminated",
       "The job got SIGTERM, as at a scheduler's time limit or after a rank failed.", details,
       find_culprits(snapshot, memory.rank), snapshot, age, waiting ? memory.lease : 0},
      memory.directory);
  write_to_stderr(saved.path.empty()
                      ? saved.unsaved
                      : "rmpipp: ended by SIGTERM. State of all ranks: " + saved.path + "\n");
  if (!progress.empty()) write_to_stderr("  " + progress + "\n");
}

void check(Guarded& guarded, Seconds step) {
  Watch& watch = guarded.watch;
  guarded.waited += step;
  const Seconds limit = std::min(watch.report_after, watch.end_after);
  if (guarded.waited < limit) return;
  const bool ends = limit == watch.end_after && !spared;
  write_to_stderr("rmpipp has waited " + format_seconds(limit) + " " + watch.what + ".\n  " +
                  watch.advice +
                  (ends ? "\n  The call cannot be cancelled, so the job ends here.\n" : "\n"));
  if (ends) kill(getpid(), SIGKILL);
  if (limit == watch.end_after) watch.end_after = kForever;
  watch.report_after = 2 * limit;
}

void run() {
  ActiveClock clock;
  int pause_ms = 0;
  for (;;) {
    pollfd bell{shared->bell.get(), POLLIN, 0};
    eventfd_t rings = 0;
    const bool was_rung = poll(&bell, 1, pause_ms) > 0 && eventfd_read(bell.fd, &rings) == 0;
    const Seconds before = clock.now();
    const Seconds step = clock.tick() - before;
    std::unique_lock lock(shared->mutex);
    if (shared->terminated.exchange(false)) {
      if (shared->memory) report_termination(*shared->memory);
      lock.unlock();
      status_writer::end(JobState::terminated);
      pass_sigterm_on();
      lock.lock();
    }
    if (shared->guarded && !was_rung) check(*shared->guarded, step);
    pause_ms = shared->guarded ? 100 : -1;
  }
}

WatchState& start() {
  if (shared != nullptr) return *shared;
  shared = new WatchState;
  const SignalsBlocked blocked;
  std::thread(run).detach();
  return *shared;
}

void keep_details(const Memory& old, Snapshot& fresh) {
  const std::vector<RankState>& before = old.snapshot.ranks;
  for (std::size_t i = 0; i < std::min(before.size(), fresh.ranks.size()); ++i) {
    RankState& state = fresh.ranks[i];
    const Seconds age = monotonic_now() - old.taken_at;
    state.log_tail = before[i].log_tail;
    state.recent = before[i].recent;
    for (PastOperation& past : state.recent) past.ago += age;
    if (state.command_id != before[i].command_id || state.wait.id != before[i].wait.id ||
        state.element != before[i].element)
      continue;
    state.where = before[i].where;
    state.where.age += age;
  }
}

}  // namespace

Guard::Guard(Watch watch) {
  const std::lock_guard lock(start().mutex);
  shared->guarded = {std::move(watch)};
  eventfd_write(shared->bell.get(), 1);
}

Guard::~Guard() {
  const std::lock_guard lock(shared->mutex);
  shared->guarded.reset();
}

void spare_this_process() { spared = true; }

void catch_sigterm() {
  static std::once_flag handled;
  std::call_once(handled, [] {
    struct sigaction action {};
    action.sa_handler = on_sigterm;
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, &start().previous);
  });
}

void remember(const Snapshot& snapshot, bool detailed, Rank rank, const std::string& directory,
              Seconds lease) {
  const std::lock_guard lock(start().mutex);
  Memory fresh{snapshot, rank, directory, monotonic_now(), lease, {}};
  if (!detailed && shared->memory) keep_details(*shared->memory, fresh.snapshot);
  refresh_at = fresh.taken_at + kBetweenRefreshes;
  shared->memory = std::move(fresh);
  if (detailed) ++shared->stack_surveys;
  has_memory = true;
}

bool wants_fresh_state() {
  const Seconds now = monotonic_now();
  if (now < refresh_at) return false;
  refresh_at = now + kBetweenRefreshes;
  return true;
}

void note_waiting(bool is_waiting) { waiting.store(is_waiting, std::memory_order_relaxed); }

void note_command(const std::string& command) {
  const std::lock_guard lock(start().mutex);
  if (shared->memory) shared->memory->later_command = command;
}

void note_progress(std::optional<MapProgress> progress) {
  const std::lock_guard lock(start().mutex);
  shared->progress = std::move(progress);
  shared->progress_at = monotonic_now();
}

void forget() {
  {
    const std::lock_guard lock(start().mutex);
    shared->memory.reset();
    has_memory = false;
    refresh_at = 0;
  }
  status_writer::withdraw();
}

std::optional<JobStatus> last_known() {
  const std::lock_guard lock(shared->mutex);
  if (!knows_whole_job()) return std::nullopt;
  const Seconds now = monotonic_now();
  JobStatus status;
  status.directory = shared->memory->directory;
  status.snapshot = with_own_state(*shared->memory);
  status.snapshot_age = now - shared->memory->taken_at;
  status.stack_surveys = shared->stack_surveys;
  status.map = shared->progress;
  if (status.map) status.map->seconds += now - shared->progress_at;
  return status;
}

std::optional<std::uint64_t> count_stack_surveys() {
  if (!has_memory) return std::nullopt;
  const std::lock_guard lock(shared->mutex);
  return knows_whole_job() ? std::optional(shared->stack_surveys) : std::nullopt;
}

void ask_for_stacks() { asked_for_stacks = true; }

bool is_asked_for_stacks() {
  return asked_for_stacks.load(std::memory_order_relaxed) && asked_for_stacks.exchange(false);
}

}  // namespace rmpipp::watchdog
