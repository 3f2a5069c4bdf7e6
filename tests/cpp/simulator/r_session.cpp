#include "simulator/r_session.h"

#include <csignal>

namespace rmpipp::sim {
namespace {

constexpr Seconds kBetweenInterruptChecks = 0.05;

void describe_r(RankState& state, const Process& process, bool detailed) {
  state.pid = process.pid;
  if (detailed) state.where.stack = {"script()"};
}

// What R and its supervisor share.
struct SharedLink {
  Process* supervisor = nullptr;
  RSession* session = nullptr;
  std::optional<Request> request;
  std::optional<Reply> reply;
  bool is_abandoned = false;
  bool has_returned = false;
};

class Supervised final : public RSession {
 public:
  explicit Supervised(SharedLink& link) : link_(link) { link.session = this; }
  Supervised(const Supervised&) = delete;
  Supervised& operator=(const Supervised&) = delete;
  ~Supervised() override {
    link_.session = nullptr;
    world().scheduler.wake(*link_.supervisor);
  }

  Reply perform(Request request) override {
    link_.is_abandoned = false;
    link_.request = std::move(request);
    world().scheduler.wake(*link_.supervisor);
    while (!link_.reply) {
      if (is_interrupted() && !std::exchange(link_.is_abandoned, true)) {
        world().scheduler.wake(*link_.supervisor);
      }
      world().scheduler.nap(kForever);
    }
    return *std::exchange(link_.reply, std::nullopt);
  }

 private:
  SharedLink& link_;
};

class SimulatedProcess final : public WorkerProcess {
 public:
  explicit SimulatedProcess(const std::function<void(RSession&)>& main)
      : process_(world().scheduler.start(host_name(), world().random.spread(1e-4, 0.05),
                                         [link = link_, main] {
                                           Supervised session(*link);
                                           main(session);
                                           link->has_returned = true;
                                         })) {
    link_->supervisor = world().scheduler.current();
  }
  SimulatedProcess(const SimulatedProcess&) = delete;
  SimulatedProcess& operator=(const SimulatedProcess&) = delete;
  ~SimulatedProcess() override { world().scheduler.kill(process_); }

  bool pump() override { return link_->request.has_value(); }
  std::optional<Request> poll_request() override {
    return std::exchange(link_->request, std::nullopt);
  }
  void post_reply(Reply reply) override {
    link_->reply = std::move(reply);
    world().scheduler.wake(process_);
  }
  void sleep(Seconds duration) override { sleep_for(duration); }
  bool has_abandoned_request() override { return link_->is_abandoned; }
  Mark mark() override { return {}; }
  std::optional<Overflow> watch_memory(std::optional<double> /*limit*/) override { return {}; }

  std::optional<Exit> poll_exit() override {
    if (!process_.has_ended()) return std::nullopt;
    return Exit{link_->has_returned ? 0 : SIGKILL, 0};
  }
  bool is_stopped() override { return process_.stopped_until > world().scheduler.now(); }
  void interrupt() override {
    if (link_->session != nullptr) link_->session->interrupt();
  }
  void kill() override { world().scheduler.kill(process_); }

  [[nodiscard]] pid_t pid() const override { return process_.pid; }
  bool locate(Seconds /*age*/) override { return true; }
  void describe(RankState& state, bool detailed) override {
    describe_r(state, process_, detailed);
    if (is_stopped()) state.activity = Activity::stopped;
  }
  void describe(Death& /*death*/) override {}

 private:
  std::shared_ptr<SharedLink> link_ = std::make_shared<SharedLink>();
  Process& process_;
};

}  // namespace

void RSession::interrupt() {
  is_interrupted_ = true;
  world().scheduler.wake(process_);
}

void RSession::compute(Seconds duration, bool is_deaf) {
  Scheduler& scheduler = world().scheduler;
  const Seconds end = scheduler.now() + duration;
  do {
    scheduler.pass(std::min(end - scheduler.now(), kBetweenInterruptChecks));
    if (is_deaf) continue;
    on_computing();
    if (take_interrupt()) throw Signalled{make_fault(FaultKind::interrupted, "Interrupted.")};
  } while (scheduler.now() < end);
}

void OwnEngine::on_computing() {
  if (engine_.is_finalized() || !engine_.membership().is_slave()) return;
  engine_.poll();
  if (engine_.context().stop) interrupt();
}

void OwnEngine::describe(RankState& state, bool detailed) {
  describe_r(state, process(), detailed);
}

Supervisor::StartProcess start_simulated_r(std::function<void(RSession&, Rank)> main) {
  return [main = std::move(main)](const Launch& /*launch*/, const Membership& job) {
    return std::make_unique<SimulatedProcess>(
        [main, rank = job.rank](RSession& session) { main(session, rank); });
  };
}

}  // namespace rmpipp::sim
