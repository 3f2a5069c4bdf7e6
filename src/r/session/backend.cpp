#include "r/session/backend.h"

#include <pthread.h>

#include <cstdlib>

#include "engine/core/status_writer.h"
#include "engine/core/watchdog.h"
#include "engine/pool/launch_code.h"
#include "engine/pool/spawn_notice.h"
#include "mpi/launched.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/profiler/hooks.h"
#include "r/session/limits.h"
#include "r/session/session.h"

namespace rmpipp::session {
namespace {

constexpr const char* kDirectVariable = "RMPIPP_DIRECT_SLAVE";
constexpr Seconds kBetweenPolls = 0.05;
constexpr int kLongestSleepMicroseconds = 100000;

// Never freed: they are needed until the exit handler has run.
InProcess* in_process = nullptr;
OverLink* over_link = nullptr;
bool is_direct_slave = false;
bool forked = false;
void (*idle_task)() = nullptr;

// Unlike a finalizer of R's, this learns the exit status.
void leave_job(int status, void* /*unused*/) {
  if (forked) return;
  if (status != 0) status_writer::end(JobState::failed);
  in_process->host().lose_r();
  set_interrupt_pending(false);
  try {
    in_process->engine().shut_down(status);
  } catch (const std::exception& error) {
    in_process->host().say(std::string("rmpipp, while ending the job: ") + error.what() + "\n");
  }
  watchdog::forget();
  if (status != 0 && mpi::is_running()) mpi::end_job(status);
}

// All that a start needs from R.
struct Start {
  Limits limits;
  Origination origination = Origination::launched;
  bool is_expected = true;  // by the other ranks
};

Start plan_start() {
  const Limits limits = read_limits();
  if (Rf_asLogical(call_package("interactive")) == TRUE) watchdog::spare_this_process();
  const bool is_checked = Rf_asLogical(call_package("prepare_mpi")) == TRUE;
  return {limits, is_direct_slave ? Origination::spawned_slave
                  : is_checked    ? Origination::launched
                                  : Origination::launched_plain};
}

void start_mpi(const Start& start) {
  SpawnNotice notice = is_direct_slave ? SpawnNotice::inherit() : SpawnNotice(kForever);
  in_process = new InProcess(start.origination, start.limits);
}

void join_and_leave_job(int status, void* start) {
  if (in_process != nullptr) return;
  // The others may be far from their first MPI call.
  if (status != 0 && !mpi::was_spawned()) {
    announce_failed_exit("rank " + std::to_string(mpi::launched_rank().value_or(0)), status);
    return mpi::end_job(status);
  }
  if (!static_cast<const Start*>(start)->is_expected) return;
  try {
    start_mpi(*static_cast<const Start*>(start));
    in_process->host().lose_r();
    Engine& engine = in_process->engine();
    if (is_direct_slave && engine.join_pool()) engine.slave_pool().say_ready(getpid());
  } catch (const std::exception& error) {
    return write_to_stderr(std::string("rmpipp, while ending the job: ") + error.what() + "\n");
  }
  leave_job(status, nullptr);
}

void start_status(Engine& engine) {
  if (engine.membership().rank != 0 || mpi::launched_rank().value_or(0) != 0 ||
      mpi::was_spawned()) {
    return;
  }
  status_writer::start(CHAR(STRING_ELT(call_package("script_path"), 0)));
  if (engine.membership().size() > 1) engine.show_ranks();
}

void start_engine() {
  start_mpi(plan_start());
  on_exit(leave_job, nullptr);
  Engine& engine = in_process->engine();
  if (!is_direct_slave) {
    in_process->host().report_directory();
    start_status(engine);
    return profile::start_from_environment(comm_info(kWorld));
  }
  if (const std::optional<Open> open = engine.join_pool()) in_process->enter(*open);
}

void on_polled_events() {
  static bool is_tending = false;
  if (forked || std::exchange(is_tending, true)) return;
  try {
    backend().tend();
  } catch (const std::exception& error) {
    REprintf("rmpipp: %s\n", error.what());
  }
  is_tending = false;
}

}  // namespace

InProcess::InProcess(Origination origination, const Limits& limits)
    : engine_(host_, origination, limits) {}

Reply InProcess::perform(Request&& request) {
  if (engine_.is_busy()) {
    throw Error(request.call + "() cannot run within another MPI call, as from a finalizer.");
  }
  return engine_.perform(std::move(request));
}

void InProcess::enter(const Open& open) {
  host_.set_log_path(log_path_of(open.launch, engine_.membership().rank));
  host_.set_report_directory(open.launch.report_directory);
  engine_.slave_pool().say_ready(getpid());
  tend_while_computing();
  profile::start_from_environment(comm_info(kPoolComm));
}

// Without a supervisor, only this lets a busy slave answer queries and hear of a cancellation.
void InProcess::tend() {
  const Seconds now = monotonic_now();
  if (now < next_poll_ || engine_.is_busy() || engine_.is_finalized()) return;
  next_poll_ = now + kBetweenPolls;
  if (now > batch_deadline_) engine_.slave_pool().inbox().report_overdue(host_.element());
  engine_.poll();
  if (!engine_.context().stop || now < next_interrupt_) return;
  next_interrupt_ = now + 1;
  set_interrupt_pending(true);
}

OverLink::OverLink(std::unique_ptr<WorkerEnd> link) : link_(std::move(link)) {
  hooks_.allocate = [](Element element, std::size_t size) {
    return element == Element::bytes ? allocate_part(element, size)
                                     : codec::allocate_vector(element, size);
  };
  hooks_.interrupted = [this] {
    tend();
    if (idle_task != nullptr) idle_task();
    return interrupt_is_due();
  };
}

Reply OverLink::perform(Request&& request) { return link_->call(request, hooks_); }

void OverLink::tend() {
  Board& board = link_->board();
  if (board.whereabouts_wanted && board.whereabouts_wanted.exchange(false)) {
    link_->publish(locate_r());
  }
}

void load() {
  static bool is_loaded = false;
  if (std::exchange(is_loaded, true)) return;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  is_direct_slave = std::getenv(kDirectVariable) != nullptr;
  unsetenv(kDirectVariable);
  if (auto link = WorkerEnd::from_environment()) over_link = new OverLink(std::move(link));
}

void join_before_exit(bool is_mpi_script) {
  // An R that a rank has started inherits the rank's environment.
  const bool is_rank = mpi::is_launcher(name_of(getppid()));
  if (mpi::has_started() || forked || !is_rank || !mpi::is_awaited()) return;
  static Start start;
  start = plan_start();
  start.is_expected = is_mpi_script || mpi::was_spawned();
  on_exit(join_and_leave_job, &start);
}

Backend& backend() {
  if (over_link != nullptr) return *over_link;
  if (in_process == nullptr) start_engine();
  return *in_process;
}

InProcess* own_engine() { return in_process; }
OverLink* supervisor_link() { return over_link; }
bool has_backend() { return over_link != nullptr || in_process != nullptr || is_direct_slave; }
bool is_forked() { return forked; }

Engine* running_engine() {
  return in_process == nullptr || in_process->engine().is_finalized() ? nullptr
                                                                      : &in_process->engine();
}

bool is_slave() {
  if (over_link != nullptr || is_direct_slave) return true;
  return running_engine() != nullptr && running_engine()->membership().is_slave();
}

void tend_while_computing() { call_while_computing(on_polled_events, kLongestSleepMicroseconds); }

void set_idle_task(void (*task)()) { idle_task = task; }

}  // namespace rmpipp::session
