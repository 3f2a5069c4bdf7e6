#include "simulator/scale/harness.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace rmpipp::sim {
namespace {

constexpr Seconds kLongestScene = 1000;
// For what is under way to arrive, before a scene and after it.
constexpr Seconds kRest = 0.1;

Conditions conditions_of(const Model& model) {
  Conditions conditions;
  conditions.latency = 0;
  conditions.model = model;
  return conditions;
}

class Stage {
 public:
  Stage(const Cluster& cluster, const std::vector<Scene>& scenes)
      : cluster_(cluster),
        scenes_(scenes),
        engines_(cluster.ranks),
        world_(conditions_of(cluster.model), 1) {}

  std::vector<Cost> run() {
    world_.spawned_main = [this](const std::vector<std::string>& /*command*/) { supervise(); };
    world_.launch(is_spmd() ? cluster_.ranks : 1, [this](Rank rank) { run_script(rank); });
    while (!world_.failure && costs_.size() < scenes_.size()) {
      const std::size_t played = costs_.size();
      world_.scheduler.run(world_.scheduler.now() + kLongestScene);
      if (costs_.size() == played) world_.fail("scene " + std::to_string(played) + " hangs");
    }
    if (world_.failure) throw std::runtime_error(*world_.failure);
    return std::move(costs_);
  }

 private:
  using Await = std::function<void(const Condition&)>;

  [[nodiscard]] bool is_spmd() const { return cluster_.shape == Shape::spmd; }

  Player player_for(RSession& session, Rank rank) const {
    return {session, rank, cluster_.ranks, is_spmd() ? kWorld : kPoolComm, cluster_.limits};
  }

  void wake_all() {
    for (Process* process : std::exchange(resting_, {})) world_.scheduler.wake(*process);
  }

  void begin() {
    began_at_ = world_.scheduler.now();
    world_.loads.clear();
    world_.reports.clear();
    cost_ = {};
    cost_.faults.resize(cluster_.ranks);
    ++begun_;
    wake_all();
  }

  void end() {
    for (const std::int32_t pid : engines_) cost_.loads.push_back(world_.loads[pid]);
    cost_.reports = std::move(world_.reports);
    costs_.push_back(std::move(cost_));
    // The end of the job is of no interest, and takes as long as its start.
    costs_.size() == scenes_.size() ? world_.scheduler.halt() : wake_all();
  }

  // Calls `then` a rest after all ranks have.
  void count_in(void (Stage::*then)()) {
    if (++counted_ < cluster_.ranks) return;
    counted_ = 0;
    world_.scheduler.at(world_.scheduler.now() + kRest, [this, then] { (this->*then)(); });
  }

  void leave() {
    cost_.time = world_.scheduler.now() - began_at_;
    count_in(&Stage::end);
  }

  void play(Player& player, std::size_t scene, const Await& await) {
    Process* process = world_.scheduler.current();
    resting_.push_back(process);
    count_in(&Stage::begin);
    await([&] { return begun_ > scene; });
    try {
      scenes_[scene](player);
    } catch (Signalled& signalled) {
      cost_.faults[player.rank] = std::move(signalled.fault);
    } catch (const Killed&) {
      leave();
      throw;
    }
    leave();
    resting_.push_back(process);
    await([&] { return costs_.size() > scene; });
  }

  void run_script(Rank rank) {
    engines_[rank] = world_.scheduler.current()->pid;
    OwnEngine session(Origination::launched, cluster_.limits, cluster_.tuning);
    Player player = player_for(session, rank);
    const auto await = [&session](const Condition& done) { session.engine().serve_until(done); };
    try {
      if (!is_spmd()) player.perform(OpenPool{kPoolComm, player.size - 1, {}, true, "", {}, false});
      for (std::size_t scene = 0; scene < scenes_.size(); ++scene) {
        const Command command{kPoolComm, CommandKind::run, {}, std::to_string(scene), {}};
        if (!is_spmd()) player.perform(command, {Payload{}});
        play(player, scene, await);
      }
    } catch (const Signalled& signalled) {
      world_.fail("a fault between the scenes: " + signalled.fault.headline);
    }
  }

  void serve(RSession& session, Rank rank) {
    Player player = player_for(session, rank);
    const auto await = [this](const Condition& done) {
      while (!done()) world_.scheduler.nap(kForever);
    };
    for (NextCommand next;;) {
      next.comm = kPoolComm;
      const Task task = player.perform(next);
      if (task.order.kind == CommandKind::run) play(player, std::stoul(task.order.name), await);
    }
  }

  void supervise() {
    Supervisor supervisor(
        start_simulated_r([this](RSession& session, Rank rank) { serve(session, rank); }));
    Engine engine(supervisor, Origination::spawned_slave, {}, cluster_.tuning);
    engines_[engine.membership().rank] = world_.scheduler.current()->pid;
    supervisor.serve(engine, engine.join_pool().value());
  }

  const Cluster& cluster_;
  const std::vector<Scene>& scenes_;
  std::vector<std::int32_t> engines_;  // the pid of each rank's
  std::vector<Process*> resting_;
  Rank counted_ = 0;
  std::size_t begun_ = 0;
  Seconds began_at_ = 0;
  Cost cost_;
  std::vector<Cost> costs_;
  World world_;  // last, since its processes use the rest as they unwind
};

}  // namespace

Reply Player::request(Action action, Payloads payloads) {
  Reply reply = session_.perform({"call", limits_, std::move(action), std::move(payloads), {}});
  const Fault* fault = reply.fault();
  if (fault == nullptr) return reply;
  for (const Death& death : fault->deaths) {
    if (rank == 0) perform(AcknowledgeDeath{death.rank, death.pid});
  }
  throw Signalled{*fault};
}

Load Cost::total() const {
  Load sum;
  for (const Load& load : loads) {
    sum.sent += load.sent;
    sum.received += load.received;
    sum.bytes_sent += load.bytes_sent;
    sum.bytes_received += load.bytes_received;
  }
  return sum;
}

std::uint64_t Cost::busiest() const {
  std::uint64_t most = 0;
  for (const Load& load : loads) most = std::max(most, load.messages());
  return most;
}

Rank Cost::raised(FaultKind kind) const {
  const auto is_of_kind = [kind](const auto& fault) { return fault && fault->kind == kind; };
  return static_cast<Rank>(std::count_if(faults.begin(), faults.end(), is_of_kind));
}

std::vector<Cost> measure(const Cluster& cluster, const std::vector<Scene>& scenes) {
  return Stage(cluster, scenes).run();
}

std::vector<Rank> job_sizes(Rank most) {
  if (const char* text = std::getenv("MOST_RANKS")) most = std::stoi(text);
  std::vector<Rank> sizes{64};
  for (const Rank size : {1024, 4096}) {
    if (size <= most) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace rmpipp::sim
