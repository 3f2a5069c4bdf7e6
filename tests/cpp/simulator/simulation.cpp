#include "simulator/simulation.h"

#include <sstream>

#include "engine/pool/launch_code.h"
#include "simulator/actor.h"
#include "simulator/maps.h"

namespace rmpipp::sim {
namespace {

constexpr Seconds kLongestRun = 250;
constexpr int kMostAttempts = 4;
constexpr const char* kRollCall = "roll call";

// Commands and shipments have ids that no message has.
int command_of(std::size_t act) { return -2 * static_cast<int>(act) - 1; }
int shipment_of(std::size_t act) { return command_of(act) - 1; }
std::uint64_t reply_key(const Turn& turn) { return 77 * turn.act + 13 * turn.rank + turn.attempt; }

// What a master's script does: each act in turn, and again after a fault.
class Master {
 public:
  Master(const Program& program, Referee& referee, RSession& session)
      : program_(program),
        referee_(referee),
        actor_(program, referee, session, 0),
        maps_(program, actor_) {}

  void run() {
    if (program_.shape == Shape::adopted) actor_.perform(Adopt{});
    open();
    for (std::size_t act = 0; act < program_.acts.size(); ++act) {
      for (Turn turn{act, 0, 0}; !tries(turn, [&] { play(turn); }); ++turn.attempt) {
        // A timeout can strike any attempt.
        if (program_.trouble == Trouble::timeout && turn.attempt > 0) return close();
        if (turn.attempt == kMostAttempts) return world().fail("the job does not recover");
        call_roll(turn);
      }
      if (!program_.acts[act].reopens_pool) continue;
      close();
      open();
    }
    close();
  }

 private:
  void open() {
    actor_.perform(OpenPool{
        kPoolComm, program_.ranks - 1, {}, program_.shape != Shape::direct, "", {}, false});
    shipped_ = -1;
    maps_.forget_slaves();
  }

  void close() {
    const Turn last{program_.acts.size() - 1, kMostAttempts, 0};
    tries(last, [this] { actor_.perform(ClosePool{kPoolComm}); });
  }

  template <class Body>
  bool tries(const Turn& turn, Body body) {
    has_told_referee_ = false;
    try {
      body();
      return true;
    } catch (const Signalled& signalled) {
      if (!has_told_referee_)
        referee_.note_fault(turn, referee_.script_for(turn)[0].size(), signalled.fault);
    }
    referee_.note_cancel(turn);
    actor_.perform(CancelCommands{kPoolComm, {last_}});
    return false;
  }

  void give(CommandKind kind, const std::string& name, int id, std::size_t size) {
    last_ = actor_.perform(Command{kPoolComm, kind, {}, name, {}}, {make_payload(-id, size)});
    for (Rank slave = 1; slave < program_.ranks; ++slave) referee_.note_sent(slave, id, size, true);
  }

  SlaveReplies await_replies() { return maps_.await_replies(last_); }

  // Once all have answered, none is still at an earlier command.
  void call_roll(const Turn& turn) {
    const auto ask = [this] {
      give(CommandKind::ask, kRollCall, 0, 0);
      await_replies();
    };
    for (int calls = 0; !tries(turn, ask); ++calls) {
      if (calls == kMostAttempts) return world().fail("the slaves do not answer any more");
      if (program_.trouble == Trouble::long_stop) world().scheduler.pass(program_.limits.silence);
    }
  }

  void play(const Turn& turn) {
    const Act& act = program_.acts[turn.act];
    if (act.shipment_size > 0) {
      maps_.note_shipment(turn.act);
      give(CommandKind::ship, std::to_string(turn.act), shipment_of(turn.act), act.shipment_size);
      await_replies();
      shipped_ = static_cast<int>(turn.act);
    }
    const std::string name = std::to_string(turn.act) + " " + std::to_string(turn.attempt) + " " +
                             std::to_string(shipped_);
    give(act.has_reply ? CommandKind::ask : CommandKind::run, name, command_of(turn.act),
         act.command_size);
    has_told_referee_ = true;
    actor_.play(turn);
    has_told_referee_ = false;
    if (!act.has_reply) return;
    const SlaveReplies replies = await_replies();
    world().require(static_cast<Rank>(replies.size()) + 1 == program_.ranks, "a reply is missing");
    for (const SlaveReply& reply : replies) {
      has_told_referee_ = reply.outcome != Outcome::value;
      if (has_told_referee_) throw Signalled{};
      check_payload(reply.payload, reply_key({turn.act, turn.attempt, reply.from}), act.reply_size);
    }
    last_ = maps_.begin(turn.act, shipped_, shipped_ < 0 ? 0 : -shipment_of(shipped_));
    for (const SlaveReply& reply : await_replies()) {
      has_told_referee_ = reply.outcome != Outcome::value;
      world().require(!has_told_referee_ || !program_.must_succeed(), "a fetch has failed");
      if (has_told_referee_) throw Signalled{};
    }
  }

  const Program& program_;
  Referee& referee_;
  Actor actor_;
  MapMaster maps_;
  CommandId last_{};
  int shipped_ = -1;  // the act of the last shipment
  bool has_told_referee_ = false;
};

template <class Body>
void run_command(NextCommand& report, Body body) {
  try {
    body();
  } catch (const Signalled& signalled) {
    const FaultKind kind = signalled.fault.kind;
    report.outcome = kind == FaultKind::interrupted ? Outcome::cancelled : Outcome::error;
    if (kind != FaultKind::interrupted) report.error = {{}, false, signalled.fault.headline, {}};
    report.error_is_verdict = kind != FaultKind::interrupted && kind != FaultKind::usage;
  }
}

// A slave's loop, as the package's R code has it.
void serve(const Program& program, Referee& referee, RSession& session, Rank rank) {
  Actor actor(program, referee, session, rank);
  std::set<int> shipments;
  NextCommand report;
  Payloads result;
  for (;;) {
    report.comm = kPoolComm;
    const Task task = actor.perform(std::exchange(report, {}), std::exchange(result, {}));
    session.take_interrupt();
    if (task.order.kind == CommandKind::leave) break;
    if (task.order.kind == CommandKind::restore) continue;
    result = {make_payload(0, 0)};
    if (task.order.name == kRollCall) continue;
    if (task.order.session) {
      run_command(report, [&] { fetch_values(program, actor, task.order, rank); });
      continue;
    }
    Turn turn{0, 0, rank};
    int shipped = -1;
    std::istringstream(task.order.name) >> turn.act >> turn.attempt >> shipped;
    const Act& act = program.acts.at(turn.act);
    const int id = task.order.is_shipment() ? shipment_of(turn.act) : command_of(turn.act);
    referee.note_asked(rank, id);
    check_payload(task.payload, -id,
                  task.order.is_shipment() ? act.shipment_size : act.command_size);
    if (task.order.is_shipment()) {
      shipments.insert(static_cast<int>(turn.act));
      continue;
    }
    world().require(shipped < 0 || shipments.count(shipped) > 0, "a slave lacks a shipment");
    run_command(report, [&] {
      actor.play(turn);
      result = {make_payload(reply_key(turn), act.reply_size)};
    });
  }
  actor.perform(Leave{});
}

class Simulation {
 public:
  Simulation(const Program& program, std::uint64_t seed)
      : program_(program), referee_(program), world_(program.conditions, seed) {}

  Verdict run() {
    world_.spawned_main = [this](const std::vector<std::string>& command) {
      command.at(1) == kDirectFlag ? be_direct_slave() : supervise(Origination::spawned_slave);
    };
    const bool all_start = program_.shape == Shape::spmd || program_.shape == Shape::adopted;
    world_.launch(all_start ? program_.ranks : 1, [this](Rank rank) {
      rank == 0 || program_.shape == Shape::spmd ? run_script(rank)
                                                 : supervise(Origination::launched);
    });
    world_.scheduler.run(kLongestRun);
    if (const std::string stragglers = world_.describe_stragglers(); !stragglers.empty()) {
      world_.fail("the job hangs:" + stragglers);
    }
    referee_.sum_up();
    return {world_.failure, referee_.faults(), world_.trace};
  }

 private:
  template <class Body>
  static void without_fault(Body body) {
    try {
      body();
    } catch (const Signalled& signalled) {
      world().fail("a fault where there can be none: " + signalled.fault.headline);
    }
  }

  void run_script(Rank rank) {
    OwnEngine session(Origination::launched, program_.limits, program_.tuning);
    if (program_.shape != Shape::spmd) {
      without_fault([&] { Master(program_, referee_, session).run(); });
    }
    Actor actor(program_, referee_, session, rank);
    try {
      if (program_.shape == Shape::spmd) actor.play({0, 0, rank});
    } catch (const Signalled&) {
      // The script catches its error, and quits.
    }
    without_fault([&] { actor.perform(Finalize{}); });
    world_.require(session.engine().is_finalized(), "a job could not end in order");
  }

  void be_direct_slave() {
    OwnEngine session(Origination::spawned_slave, {}, program_.tuning);
    Engine& engine = session.engine();
    engine.join_pool();
    without_fault([&] { serve(program_, referee_, session, engine.membership().rank); });
    engine.shut_down(EXIT_SUCCESS);
  }

  void supervise(Origination origination) {
    Supervisor supervisor(start_simulated_r([this](RSession& session, Rank rank) {
      without_fault([&] { serve(program_, referee_, session, rank); });
    }));
    Engine engine(supervisor, origination, {}, program_.tuning);
    if (origination == Origination::launched) engine.perform({"adopt", {}, Adopt{}, {}, {}});
    while (const std::optional<Open> open = engine.join_pool()) supervisor.serve(engine, *open);
    supervisor.retire();
    engine.shut_down(EXIT_SUCCESS);
  }

  const Program& program_;
  Referee referee_;
  World world_;
};

}  // namespace

Verdict simulate(const Program& program, std::uint64_t seed) {
  return Simulation(program, seed).run();
}

}  // namespace rmpipp::sim
