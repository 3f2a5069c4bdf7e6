#include "simulator/program.h"

#include <algorithm>
#include <array>
#include <set>

namespace rmpipp::sim {
namespace {

constexpr Seconds kShortSilence = 3;
constexpr std::size_t kSlowChunk = std::size_t{16} << 10U;

bool is_send(const Step& step) { return step.verb == Verb::send || step.verb == Verb::start_send; }

// Adds events in an order in which they could happen, so that the program is correct.
class ScriptWriter {
 public:
  ScriptWriter(Program& program, Random& random, int& last_id)
      : program_(program), random_(random), last_id_(last_id), script_(program.ranks) {}

  Script write() {
    for (int events = random_.between(1, program_.ranks > 16 ? 4 : 8); events > 0; --events) {
      const double choice = random_.fraction();
      if (choice < 0.12) {
        add_compute();
      } else if (choice < 0.55) {
        add_messages();
      } else if (choice < 0.9) {
        add_collective();
      } else {
        add_flood();
      }
    }
    for (auto& [rank, step] : put_off_) script_[rank].push_back(step);
    for (std::vector<Step>& steps : script_) steps.push_back({Verb::complete});
    for (std::size_t i = 1; i < comms_.size(); ++i) {
      for (Rank rank = 0; rank < comms_[i].second; ++rank) {
        script_[rank].push_back({Verb::free, 0, comms_[i].first});
      }
    }
    return std::move(script_);
  }

  // On both sides of each threshold.
  std::size_t any_size() {
    const double most = std::min(40.0 * static_cast<double>(program_.tuning.chunk_size), 1e5);
    return random_.chance(0.1) ? 0 : static_cast<std::size_t>(random_.spread(1, most));
  }

 private:
  Rank any_rank(Rank members) { return random_.between(0, members - 1); }
  std::pair<int, Rank> any_comm() {
    return comms_[random_.between(0, static_cast<int>(comms_.size()) - 1)];
  }

  void add_compute() {
    Step step;
    // Long enough, now and then, for the detector to look.
    step.duration = random_.spread(1e-6, random_.chance(0.3) ? 1.5 : 1e-2);
    script_[any_rank(program_.ranks)].push_back(step);
  }

  Verb any_receive() {
    // A loop that polls in vain is no deadlock, and would never end.
    const bool may_poll = program_.must_succeed() || program_.trouble == Trouble::death;
    if (may_poll && random_.chance(0.15)) {
      return random_.pick({Verb::poll_and_receive, Verb::test_receive});
    }
    return random_.pick(
        {Verb::receive, Verb::receive, Verb::start_receive, Verb::probe_and_receive});
  }

  // They share a tag, so they must stay in order.
  void add_messages(Rank from, Rank to, int comm, int count, std::size_t size, bool is_late) {
    const Tag tag = last_id_ + 1;
    for (int i = 0; i < count; ++i) {
      Step step{random_.chance(0.7) ? Verb::send : Verb::start_send, ++last_id_, comm, to, tag};
      step.size = size;
      script_[from].push_back(step);
      step.verb = any_receive();
      step.peer = from;
      step.is_from_any = random_.chance(0.2);
      is_late ? put_off_.push_back({to, step}) : script_[to].push_back(step);
    }
  }

  void add_messages() {
    const auto [comm, members] = any_comm();
    const bool is_late = !program_.needs_no_buffer && random_.chance(0.6);
    add_messages(any_rank(members), any_rank(members), comm, random_.pick({1, 1, 2, 5}), any_size(),
                 is_late);
  }

  // Several ranks send as fast as they can to one that is busy.
  void add_flood() {
    const Rank to = any_rank(program_.ranks);
    Step busy;
    busy.duration = random_.spread(1e-3, 0.3);
    script_[to].push_back(busy);
    for (int senders = random_.between(1, 3); senders > 0; --senders) {
      add_messages(any_rank(program_.ranks), to, 0, random_.between(3, 12), any_size(),
                   !program_.needs_no_buffer);
    }
  }

  void add_collective() {
    const auto [comm, members] = any_comm();
    Step step{Verb::collect, ++last_id_, comm, any_rank(members)};
    step.members = members;
    step.operation = random_.pick({Collective::barrier, Collective::broadcast, Collective::gather,
                                   Collective::allgather, Collective::scatter, Collective::reduce,
                                   Collective::allreduce, Collective::duplicate,
                                   Collective::duplicate, Collective::create_grid});
    const bool is_quadratic = step.operation == Collective::allgather;
    step.size = any_size() / (is_quadratic ? members * members : members) * (members > 8 ? 4 : 1);
    if (step.operation == Collective::allreduce) {
      const auto last =
          members <= 3 && random_.chance(0.1) ? Algorithm::automatic : Algorithm::two_level;
      step.algorithm = static_cast<Algorithm>(random_.between(0, static_cast<int>(last)));
    }
    if (step.operation == Collective::duplicate || step.operation == Collective::create_grid) {
      step.cells = step.operation == Collective::duplicate ? members : random_.between(1, members);
      comms_.emplace_back(step.id, step.cells);
    }
    for (Rank rank = 0; rank < members; ++rank) script_[rank].push_back(step);
  }

  Program& program_;
  Random& random_;
  int& last_id_;
  Script script_;
  std::vector<std::pair<int, Rank>> comms_{{0, program_.ranks}};  // and their sizes
  std::vector<std::pair<Rank, Step>> put_off_;
};

void choose_cluster(Program& program, Random& random) {
  Conditions& conditions = program.conditions;
  conditions.hosts = random.pick({1, 2, 3, program.ranks});
  conditions.latency = random.spread(1e-6, 2e-2);
  conditions.bandwidth = random.spread(1e7, 1e10);
  conditions.eager = random.pick<std::size_t>({0, 256, 4096, 65536});
  conditions.preemption = random.pick({0.0, 0.0, 0.002, 0.03});
  conditions.has_shortcuts = random.chance(program.shape == Shape::spmd ? 0.4 : 0.15);
  program.tuning.chunk_size = random.pick<std::size_t>({300, 2000, 20000, 1 << 20});
  // Small jobs take the paths for large ones too.
  program.tuning.most_served_singly = random.pick<std::size_t>({1, 3, 128, 128});
  if (random.chance(0.6)) program.limits.buffer = random.spread(1e3, 3e5);
  if (program.trouble != Trouble::slow_link) return;
  conditions.hosts = program.ranks;
  conditions.bandwidth = kSlowChunk;
  program.tuning.chunk_size = kSlowChunk;
}

Trouble choose_trouble(const Program& program, Random& random) {
  if (random.chance(0.4)) return Trouble::none;
  const auto trouble = static_cast<Trouble>(random.between(1, kTroubles + 1));
  const bool has_supervisors =
      program.shape == Shape::supervised || program.shape == Shape::adopted;
  if (trouble > Trouble::timeout || trouble == Trouble::death || trouble == Trouble::long_stop) {
    return !has_supervisors             ? Trouble::interrupt
           : trouble > Trouble::timeout ? Trouble::death
                                        : trouble;
  }
  // It takes many turns.
  const bool is_affordable = program.ranks <= 4 && random.chance(0.5);
  return trouble == Trouble::slow_link && !is_affordable ? Trouble::none : trouble;
}

// Puts the trouble into a copy of one act's script. False if that has no place for it.
bool plant(Program& program, Random& random, int& last_id) {
  Script& script = program.first_try = program.acts[program.troubled_act].script;
  std::vector<Step>& steps = script[program.victim];
  const auto find = [&](auto is_wanted) {
    const auto start = steps.begin() + random.between(0, static_cast<int>(steps.size()) - 1);
    const auto later = std::find_if(start, steps.end(), is_wanted);
    return later != steps.end() ? later : std::find_if(steps.begin(), steps.end(), is_wanted);
  };
  const auto is_shared = [](const Step& step) {
    return step.verb == Verb::collect && step.members > 1;
  };
  if (program.trouble == Trouble::unreceived) {
    Step stray{Verb::start_send, ++last_id, 0, (program.victim + 1) % program.ranks, last_id};
    stray.size = 70000;
    steps.push_back(stray);
  } else if (program.trouble == Trouble::timeout) {
    Step slow;
    slow.duration = 4;
    slow.is_deaf = random.chance(0.3);
    steps.insert(find([](const Step& /*step*/) { return true; }), slow);
  } else if (program.trouble == Trouble::missing_send) {
    const auto send = find(is_send);
    if (send == steps.end()) return false;
    // The messages that follow it with the same tag would take its place.
    steps.erase(std::remove_if(send, steps.end(),
                               [tag = send->tag](const Step& step) {
                                 return is_send(step) && step.tag == tag;
                               }),
                steps.end());
  } else if (const auto collective = find(is_shared); collective == steps.end()) {
    return false;
  } else if (program.trouble == Trouble::missing_collective) {
    steps.erase(collective, steps.end());
  } else {
    const bool is_barrier = collective->operation == Collective::barrier;
    collective->operation = is_barrier ? Collective::broadcast : Collective::barrier;
  }
  return true;
}

}  // namespace

const char* name_of(Trouble trouble) {
  constexpr std::array<const char*, kTroubles> kNames{
      "none",     "slow link", "brief stop", "unreceived", "missing send", "missing collective",
      "mismatch", "death",     "long stop",  "interrupt",  "timeout"};
  return kNames.at(static_cast<std::size_t>(trouble));
}

Program::Program(std::uint64_t seed) {
  Random random(seed);
  shape = random.pick({Shape::spmd, Shape::spmd, Shape::supervised, Shape::supervised,
                       Shape::direct, Shape::adopted});
  // Most races need few ranks.
  ranks = random.chance(0.97) ? random.between(2, random.pick({3, 4, 8}))
                              : random.between(9, random.pick({16, 16, 64}));
  trouble = choose_trouble(*this, random);
  choose_cluster(*this, random);
  needs_no_buffer = random.chance(0.6);
  if (trouble == Trouble::slow_link || trouble == Trouble::long_stop)
    limits.silence = kShortSilence;
  if (trouble == Trouble::timeout) limits.timeout = 2;
  limits.grace = 0.5;

  int last_id = 0;
  int steps = 0;
  acts.resize(shape == Shape::spmd ? 1 : random.between(1, ranks > 16 ? 2 : 4));
  for (Act& act : acts) {
    ScriptWriter writer(*this, random, last_id);
    act.command_size = writer.any_size();
    act.reply_size = writer.any_size();
    if (random.chance(0.3)) act.shipment_size = 1 + writer.any_size();
    if (trouble == Trouble::slow_link) act.shipment_size = 6 * kSlowChunk;
    act.has_reply = !must_succeed() || random.chance(0.5);
    act.reopens_pool = trouble == Trouble::none && random.chance(0.1);
    act.script = writer.write();
    for (const std::vector<Step>& own : act.script) steps += static_cast<int>(own.size());
  }

  const bool is_slaves = trouble == Trouble::death || trouble == Trouble::long_stop;
  victim = trouble == Trouble::interrupt && shape != Shape::spmd
               ? 0
               : random.between(is_slaves ? 1 : 0, ranks - 1);
  strikes_after = random.between(0, steps - 1);
  troubled_act = random.between(0, static_cast<int>(acts.size()) - 1);
  const bool is_in_script = trouble == Trouble::timeout ||
                            (trouble >= Trouble::unreceived && trouble <= Trouble::mismatch);
  if (is_in_script && !plant(*this, random, last_id)) {
    trouble = Trouble::none;
    first_try.clear();
  }
}

std::string Program::describe() const {
  constexpr std::array kShapes{"SPMD", "supervised", "direct", "adopted"};
  return std::to_string(ranks) + " ranks, " + kShapes.at(static_cast<std::size_t>(shape)) + ", " +
         std::to_string(conditions.hosts) + " hosts, budget " + std::to_string(limits.buffer) +
         ", trouble: " + name_of(trouble) + " (rank " + std::to_string(victim) + ")";
}

std::vector<std::size_t> find_dead_ends(const Script& script) {
  std::vector<std::size_t> at(script.size());
  std::set<int> sent;
  std::map<int, std::set<std::size_t>> arrived;
  const auto is_sent = [&sent](const Step& step) { return sent.count(step.id) > 0; };
  const auto can_pass = [&](std::size_t rank, const Step& step) {
    switch (step.verb) {
      case Verb::send:
      case Verb::start_send:
        sent.insert(step.id);
        return true;
      case Verb::receive:
      case Verb::probe_and_receive:
        return is_sent(step);
      case Verb::complete:
        return std::all_of(&script[rank].front(), &step, [&](const Step& earlier) {
          return earlier.verb != Verb::start_receive || is_sent(earlier);
        });
      case Verb::collect:
        arrived[step.id].insert(rank);
        return static_cast<Rank>(arrived[step.id].size()) == step.members;
      default:
        return true;
    }
  };
  // A round in which nobody moves may still have added an arrival.
  for (int idle_rounds = 0; idle_rounds < 2; ++idle_rounds) {
    for (std::size_t rank = 0; rank < script.size(); ++rank) {
      for (; at[rank] < script[rank].size() && can_pass(rank, script[rank][at[rank]]); ++at[rank]) {
        idle_rounds = -1;
      }
    }
  }
  return at;
}

}  // namespace rmpipp::sim
