#include "supervisor/supervisor.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "os/descriptor.h"
#include "os/doorbell.h"

namespace rmpipp {
namespace {

constexpr int kMostFailedStarts = 5;
constexpr Seconds kBetweenMasterChecks = 0.25;
constexpr Seconds kBetweenSpawnAttempts = 1;

}  // namespace

void Supervisor::say(const std::string& text) { write_to_stderr(text); }

// Without mpirun, nobody else ends the slaves of a master that was killed.
void Supervisor::watch_master() {
  if (!master_ || now() < next_master_check_) return;
  next_master_check_ = now() + kBetweenMasterChecks;
  if (master_->gone()) kill(getpid(), SIGKILL);
}

bool Supervisor::tend() {
  if (engine_ == nullptr) return false;
  watch_master();
  return worker_ && worker_->tend(pool().inbox(), now(), engine_->context().call.limits.grace);
}

bool Supervisor::interrupted() {
  // The death has to be out before a request of the dead R is withdrawn. Otherwise the other ranks
  // of a collective would hear of an interruption instead.
  return worker_ && (has_buried_worker() ||
                     (worker_->process().has_abandoned_request() && !engine_->context().is_idle()));
}

void Supervisor::sleep(Seconds duration) {
  if (worker_ && !worker_->has_exited()) return worker_->process().sleep(duration);
  own_doorbell().sleep(duration);
}

bool Supervisor::locate(Seconds asked_at) {
  return !worker_ || engine_->context().is_idle() || worker_->locate(asked_at);
}

void Supervisor::describe(RankState& state, bool detailed) {
  state.restarts = restarts_;
  if (!worker_) return;
  const bool is_starting = !worker_->has_started() || pool().inbox().is_restoring();
  if (is_starting && state.activity == Activity::running) state.activity = Activity::starting;
  // Until the death is announced, this rank is no evidence of anything.
  if (worker_->has_exited()) state.activity = Activity::running;
  worker_->describe(state, detailed, now());
}

void Supervisor::start_worker() {
  will_restart_.reset();
  // What has killed R, such as a lack of memory, may keep the next from starting for a while.
  for (int attempt = 1; !worker_; ++attempt) {
    try {
      worker_.emplace(start_process_(launch_, engine_->membership()));
    } catch (const Error& error) {
      if (restarts_ == 0 || attempt == kMostFailedStarts) return give_up_starting(error);
      engine_->serve_until([] { return false; }, kBetweenSpawnAttempts);
    }
  }
}

Death Supervisor::with_own_name(Death death) const {
  death.rank = engine_->membership().rank;
  death.incarnation = restarts_;
  death.host = host_name();
  return death;
}

void Supervisor::give_up_starting(const Error& error) {
  Death death = with_own_name({});
  death.kind = DeathKind::given_up;
  death.exit_status = EXIT_FAILURE;
  death.log_tail = {error.what()};
  pool().has_said_ready() ? pool().on_worker_death(death) : pool().say_ready(0, death);
}

void Supervisor::serve_requests() {
  std::optional<Request> request;
  const std::function<bool()> has_work = [&] {
    request = worker_->poll_request();
    return request || has_buried_worker();
  };
  while (!has_buried_worker()) {
    request.reset();
    try {
      engine_->serve_until(has_work);
    } catch (const Malformed& damage) {
      pool().tell_master({NoticeKind::error, engine_->membership().rank, {}, damage.what(), {}});
    }
    if (!request) continue;
    if (worker_->has_started()) pool().say_ready(worker_->process().pid());
    const bool was_restoring = pool().inbox().is_restoring();
    Reply reply = engine_->perform(std::move(*request));
    if (was_restoring && !will_restart_ && !pool().inbox().is_restoring()) failed_starts_ = 0;
    if (!worker_->has_exited()) worker_->process().post_reply(std::move(reply));
  }
}

bool Supervisor::on_worker_death(Death death, bool was_starting) {
  failed_starts_ = was_starting ? failed_starts_ + 1 : 0;
  const bool gives_up = failed_starts_ >= kMostFailedStarts;
  if (gives_up) death.kind = DeathKind::given_up;
  // Until the master has heard of one death, no command can have reached a later R.
  if (gives_up || !pool().is_dead()) pool().on_worker_death(death);
  pool().inbox().abandon_running();
  return !gives_up && !pool().inbox().is_closing();
}

bool Supervisor::has_buried_worker() {
  if (!will_restart_ && worker_->is_dead(now())) {
    engine_->forget_tickets();
    will_restart_ = bury_worker();
  }
  return will_restart_.has_value();
}

bool Supervisor::bury_worker() {
  Inbox& inbox = pool().inbox();
  const Task* task = inbox.running();
  if (pool().has_left_loop() || inbox.is_forced() ||
      (task != nullptr && task->order.kind == CommandKind::leave)) {
    return false;
  }
  Death death = with_own_name(worker_->obituary());
  if (const Task* last = inbox.running()) {
    death.call = last->order.name;
    death.command_id = last->command_id;
  }
  if (!pool().has_said_ready()) {
    pool().say_ready(death.pid, death);
    return false;
  }
  if (!worker_->was_killed_to_stop()) {
    return on_worker_death(std::move(death), !worker_->has_started() || inbox.is_restoring());
  }
  pool().on_worker_replaced(death);
  return true;
}

void Supervisor::serve(Engine& engine, const Open& open) {
  engine_ = &engine;
  launch_ = open.launch;
  restarts_ = 0;
  failed_starts_ = 0;
  const Membership& job = engine.membership();
  if (!master_ && job.hosts[0] == job.hosts[job.rank]) {
    // A master in another container has a pid that means nothing here.
    if (master_.emplace(job.members[0].pid).gone()) master_.reset();
  }
  for (start_worker(); worker_; start_worker()) {
    serve_requests();
    engine.forget_tickets();
    worker_.reset();
    if (will_restart_ != true) break;
    ++restarts_;
    pool().inbox().begin_restore();
  }
  engine.leave_pool();
}

}  // namespace rmpipp
