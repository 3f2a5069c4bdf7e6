#include "engine/watchdog.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/clock.h"
#include "os/descriptor.h"
#include "watch/report.h"
#include "watch/verdict.h"
#include "watch/wording.h"

namespace rmpipp::watchdog {
namespace {

struct Guarded {
  std::string what;
  std::string advice;
  Seconds limit;
  Remedy remedy;
  Seconds waited = 0;
};

struct Memory {
  Snapshot snapshot;
  Rank rank = 0;
  std::string directory;
  Seconds taken_at = 0;
};

struct Shared {
  std::mutex mutex;
  std::optional<Guarded> guarded;
  std::optional<Memory> memory;
  Descriptor bell{eventfd(0, EFD_CLOEXEC)};
  pid_t owner = getpid();
  std::atomic<bool> terminated{false};
  struct sigaction previous {};
};

bool spared = false;
// Never freed: the thread runs until the process ends.
Shared* shared = nullptr;

void say(const std::string& text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void pass_sigterm_on() {
  sigaction(SIGTERM, &shared->previous, nullptr);
  kill(getpid(), SIGTERM);
}

void on_sigterm(int /*signal*/) {
  // A forked child has the handler, but not the thread.
  if (getpid() != shared->owner) return pass_sigterm_on();
  shared->terminated = true;
  eventfd_write(shared->bell.get(), 1);
}

void report_termination(const Memory& memory) {
  const SavedReport saved =
      save_report({Occasion::terminated,
                   "terminated",
                   "The job got SIGTERM, as from a scheduler at its time limit.",
                   {},
                   find_culprits(memory.snapshot, memory.rank),
                   memory.snapshot,
                   monotonic_now() - memory.taken_at},
                  memory.directory);
  say(saved.path.empty() ? saved.unsaved
                         : "rmpipp: ended by SIGTERM. State of all ranks: " + saved.path + "\n");
}

void check(Guarded& guarded, Seconds step) {
  guarded.waited += step;
  if (guarded.waited < guarded.limit) return;
  const bool ends = guarded.remedy == Remedy::end_process && !spared;
  say("rmpipp has waited " + format_seconds(guarded.limit) + " " + guarded.what + ".\n  " +
      guarded.advice + (ends ? "\n  The call cannot be cancelled, so the job ends here.\n" : "\n"));
  if (ends) kill(getpid(), SIGKILL);
  guarded.limit *= 2;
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
    const std::lock_guard lock(shared->mutex);
    if (shared->terminated.exchange(false)) {
      if (shared->memory) report_termination(*shared->memory);
      pass_sigterm_on();
    }
    if (shared->guarded && !was_rung) check(*shared->guarded, step);
    pause_ms = shared->guarded ? 100 : -1;
  }
}

Shared& start() {
  if (shared != nullptr) return *shared;
  shared = new Shared;
  // Signals are for R's thread, and a thread inherits the mask of the one that starts it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(run).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return *shared;
}

void keep_details(const Memory& old, Snapshot& fresh) {
  const std::vector<RankState>& before = old.snapshot.ranks;
  for (std::size_t i = 0; i < std::min(before.size(), fresh.ranks.size()); ++i) {
    RankState& state = fresh.ranks[i];
    state.log_tail = before[i].log_tail;
    state.recent = before[i].recent;
    if (state.era != before[i].era || state.wait.id != before[i].wait.id) continue;
    state.where = before[i].where;
    state.where.age += monotonic_now() - old.taken_at;
  }
}

}  // namespace

Guard::Guard(std::string what, std::string advice, Seconds limit, Remedy remedy) {
  const std::lock_guard lock(start().mutex);
  shared->guarded = {std::move(what), std::move(advice), limit, remedy};
  eventfd_write(shared->bell.get(), 1);
}

Guard::~Guard() {
  const std::lock_guard lock(shared->mutex);
  shared->guarded.reset();
}

void spare_this_process() { spared = true; }

void remember(const Snapshot& snapshot, bool detailed, Rank rank, const std::string& directory) {
  const std::lock_guard lock(start().mutex);
  static std::once_flag handled;
  std::call_once(handled, [] {
    struct sigaction action {};
    action.sa_handler = on_sigterm;
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, &shared->previous);
  });
  Memory fresh{snapshot, rank, directory, monotonic_now()};
  if (!detailed && shared->memory) keep_details(*shared->memory, fresh.snapshot);
  shared->memory = std::move(fresh);
}

void forget() {
  const std::lock_guard lock(start().mutex);
  shared->memory.reset();
}

}  // namespace rmpipp::watchdog
