#include "supervisor/supervisor.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "engine/pool/launch_code.h"
#include "os/descriptor.h"
#include "supervisor/thread_share.h"

namespace rmpipp {
namespace {

constexpr int kMostFailedStarts = 5;
constexpr Seconds kBetweenMasterChecks = 0.25;
constexpr Seconds kBetweenSpawnAttempts = 1;

std::vector<pid_t> slaves_on_host(Job& job) {
  const std::vector<std::int32_t>& hosts = job.wire().host_of_rank();
  std::vector<pid_t> pids;
  for (Rank rank = 1; rank < job.size(); ++rank) {
    if (hosts[rank] == hosts[job.rank()]) pids.push_back(job.member(rank).pid);
  }
  return pids;
}

}  // namespace

void Supervisor::say(const std::string& text) { write_to_stderr(text); }

// Without mpirun, nobody else ends the slaves of a master that was killed.
void Supervisor::watch_master() {
  const Seconds now = engine_->context().clock.now();
  if (!master_ || now < next_master_check_) return;
  next_master_check_ = now + kBetweenMasterChecks;
  if (master_->gone()) kill(getpid(), SIGKILL);
}

bool Supervisor::tend() {
  if (engine_ == nullptr) return false;
  watch_master();
  return worker_ && worker_->tend(job().inbox(), engine_->context().clock.now());
}

bool Supervisor::interrupted() {
  // The death has to be out before a request of the dead R is withdrawn. Otherwise the other ranks
  // of a collective would hear of an interruption instead.
  return worker_ && (has_buried_worker() || (worker_->has_abandoned_request() && !job().is_idle()));
}

void Supervisor::sleep(Seconds duration) {
  if (worker_ && !worker_->exit()) return worker_->sleep(duration);
  std::this_thread::sleep_for(std::chrono::duration<Seconds>(duration));
}

bool Supervisor::locate(Seconds asked_at) {
  return !worker_ || job().is_idle() || worker_->locate(asked_at);
}

void Supervisor::describe(RankState& state, bool detailed) {
  state.restarts = restarts_;
  if (!worker_) return;
  const bool is_starting = !worker_->has_started() || job().inbox().is_restoring();
  if (is_starting && state.activity == Activity::running) state.activity = Activity::starting;
  // Until the death is announced, this rank is no evidence of anything.
  if (worker_->exit()) state.activity = Activity::running;
  worker_->describe(state, detailed, engine_->context().clock.now());
}

void Supervisor::start_worker() {
  const std::string log_path = log_path_of(launch_, job().rank());
  std::error_code ignored;
  if (!log_path.empty()) {
    std::filesystem::create_directories(std::filesystem::path(log_path).parent_path(), ignored);
  }
  will_restart_.reset();
  // What has killed R, such as a lack of memory, may keep the next from starting for a while.
  for (int attempt = 1; !worker_; ++attempt) {
    try {
      worker_ = std::make_unique<Worker>(job().rank(), launch_, log_path);
    } catch (const Error& error) {
      if (restarts_ == 0 || attempt == kMostFailedStarts) return give_up_starting(error);
      engine_->await(job(), [] { return false; }, {},
                     {Activity::running, false, kBetweenSpawnAttempts});
    }
  }
}

void Supervisor::give_up_starting(const Error& error) {
  Death death;
  death.rank = job().rank();
  death.incarnation = restarts_;
  death.kind = DeathKind::given_up;
  death.host = host_name();
  death.exit_status = EXIT_FAILURE;
  death.log_tail = {error.what()};
  job().roster().has_said_ready ? job().mourn(death) : engine_->say_ready(0, death);
}

void Supervisor::serve_requests() {
  std::optional<Request> request;
  const std::function<bool()> has_work = [&] {
    if (!worker_->exit()) request = worker_->poll_request();
    return request || has_buried_worker();
  };
  while (!has_buried_worker()) {
    request.reset();
    try {
      engine_->await(job(), has_work, {}, {Activity::running, false});
    } catch (const Malformed& damage) {
      job().send(0, News{{NoticeKind::error, job().rank(), {}, damage.what(), {}}});
    }
    if (!request) continue;
    if (worker_->has_started()) engine_->say_ready(worker_->pid());
    const bool was_restoring = job().inbox().is_restoring();
    is_using_tickets_ = std::holds_alternative<Complete>(request->action);
    Reply reply = engine_->perform(std::move(*request));
    is_using_tickets_ = false;
    if (was_restoring && !will_restart_ && !job().inbox().is_restoring()) failed_starts_ = 0;
    worker_->post_reply(std::move(reply));
  }
}

bool Supervisor::mourn(Death death, bool was_starting) {
  failed_starts_ = was_starting ? failed_starts_ + 1 : 0;
  const bool gives_up = failed_starts_ >= kMostFailedStarts;
  if (gives_up) death.kind = DeathKind::given_up;
  // Until the master has heard of one death, no command can have reached a later R.
  if (gives_up || !job().deaths().is_pending(job().rank())) job().mourn(death);
  job().inbox().abandon_running();
  return !gives_up && !job().inbox().is_closing();
}

bool Supervisor::has_buried_worker() {
  if (!will_restart_ && worker_->is_dead(engine_->context().clock.now())) {
    if (!is_using_tickets_) engine_->forget_tickets();
    will_restart_ = bury_worker();
  }
  return will_restart_.has_value();
}

bool Supervisor::bury_worker() {
  Inbox& inbox = job().inbox();
  const Task* task = inbox.running();
  if (job().roster().has_left || inbox.is_forced() ||
      (task != nullptr && task->order.kind == CommandKind::leave)) {
    return false;
  }
  Death death = worker_->obituary();
  death.rank = job().rank();
  death.incarnation = restarts_;
  if (const Task* last = inbox.running()) {
    death.call = last->order.name;
    death.era = last->era;
  }
  if (!job().roster().has_said_ready) {
    engine_->say_ready(death.pid, death);
    return false;
  }
  if (!worker_->was_killed_to_stop()) {
    return mourn(std::move(death), !worker_->has_started() || inbox.is_restoring());
  }
  job().send(0, News{{NoticeKind::replaced, death.rank, death.call, {}, {}}});
  inbox.abandon_running();
  job().mailbox().discard([&death](const Mail& mail) { return mail.era <= death.era; });
  return true;
}

void Supervisor::serve(Engine& engine, const Open& open) {
  engine_ = &engine;
  engine.context().limits = open.limits;
  launch_ = open.launch;
  share_threads(launch_, cpu_share(slaves_on_host(job())));
  restarts_ = 0;
  failed_starts_ = 0;
  if (!master_ && job().member(0).host == job().member(job().rank()).host) {
    // A master in another container has a pid that means nothing here.
    if (master_.emplace(job().member(0).pid).gone()) master_.reset();
  }
  // The master reads a large result where it lies, in R.
  if (master_)
    launch_.environment.push_back({kReaderVariable, std::to_string(job().member(0).pid)});
  for (start_worker(); worker_; start_worker()) {
    serve_requests();
    engine.forget_tickets();
    worker_.reset();
    if (will_restart_ != true) break;
    ++restarts_;
    job().inbox().begin_restore();
  }
  engine.leave_pool();
}

}  // namespace rmpipp
