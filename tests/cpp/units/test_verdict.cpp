#include <algorithm>
#include <map>
#include <numeric>

#include "diagnose/audit.h"
#include "diagnose/explain.h"
#include "diagnose/report.h"
#include "units/checks.h"
#include "units/toy_job.h"

namespace rmpipp::units {
namespace {

constexpr int kNever = -1;

// The states when each rank's is taken at its own moment. `at_once` also asks whether the whole job
// is quiet.
Snapshot taken_at(const std::vector<ToyJob>& history, const std::vector<int>& moments,
                  bool has_master, bool at_once) {
  std::vector<RankState> states(moments.size());
  for (Rank rank = 0; rank < static_cast<Rank>(moments.size()); ++rank) {
    if (moments[rank] != kNever) states[rank] = history[moments[rank]].state_of(rank);
  }
  Snapshot job = has_master ? pool_job(states) : spmd_job(states);
  const auto size = static_cast<Rank>(moments.size());
  job.quiet.clear();
  std::vector<Route> routes = find_routes(job);
  if (at_once) routes.push_back(all_routes(size));
  Audit audit(routes, size);
  for (Rank rank = 0; rank < size; ++rank) {
    if (moments[rank] == kNever) continue;
    const std::vector<Channel> channels = history[moments[rank]].channels_of(rank);
    audit.add(rank, balances_of(rank, channels, audit.routes_of(rank)));
  }
  job.quiet = audit.quiet();
  return job;
}

// All at once, each at any time, or close together. Now and then a rank does not answer.
std::vector<int> draw_moments(int trial, Rank size, int last, sim::Random& random) {
  std::vector<int> moments(size, random.between(0, last));
  for (int& moment : moments) {
    if (trial > 8) {
      moment = std::min(last, moment + random.between(1, 6));
    } else if (trial > 4) {
      moment = random.between(0, last);
    }
  }
  if (trial % 4 == 0) moments[random.between(0, size - 1)] = kNever;
  return moments;
}

Ranks stuck_in_pool(std::vector<RankState> states) {
  return find_stuck(pool_job(std::move(states)));
}

}  // namespace

TEST_CASE("random programs give no miss and no false alarm") {
  std::map<std::string, int> seen;
  Ranks missed;
  Ranks false_alarms;
  for (int seed = 1; seed <= 1000; ++seed) {
    sim::Random random(seed);
    const Rank size = random.between(2, 5);
    const bool has_master = seed % 2 == 0;
    ToyJob job(size, has_master, random);
    std::vector<ToyJob> history{job};
    while (job.tick(random)) history.push_back(job);
    const int last = static_cast<int>(history.size()) - 1;

    // At the end nothing moves, so all are stuck if any waits.
    const Snapshot end = taken_at(history, std::vector<int>(size, last), has_master, false);
    const bool is_deadlocked =
        std::any_of(end.ranks.begin(), end.ranks.end(),
                    [](const RankState& state) { return state.activity == Activity::waiting; });
    ++seen[is_deadlocked ? "deadlocked" : "healthy"];
    Ranks expected(is_deadlocked ? size : 0);
    std::iota(expected.begin(), expected.end(), 0);
    if (find_stuck(end) != expected) missed.push_back(seed);

    for (int trial = 1; trial <= 16; ++trial) {
      const std::vector<int> moments = draw_moments(trial, size, last, random);
      const Ranks stuck = find_stuck(taken_at(history, moments, has_master, trial % 3 == 0));
      // A rank that is called stuck never gets past the step at which its state was taken.
      const auto is_wronged = [&](Rank rank) {
        return !is_deadlocked || moments[rank] == kNever ||
               history[moments[rank]].steps_done(rank) != job.steps_done(rank);
      };
      if (std::any_of(stuck.begin(), stuck.end(), is_wronged)) false_alarms.push_back(seed);
      const int latest = *std::max_element(moments.begin(), moments.end());
      const auto is_stale = [latest](int moment) { return moment != kNever && moment < latest; };
      if (!stuck.empty() && latest < last) ++seen["early"];
      if (history[latest].has_message_in_flight()) ++seen["in flight"];
      if (std::any_of(moments.begin(), moments.end(), is_stale)) ++seen["stale"];
    }
  }
  CHECK(missed == Ranks{});
  CHECK(false_alarms == Ranks{});
  for (const std::string kind : {"healthy", "deadlocked", "early", "in flight", "stale"}) {
    CAPTURE(kind);
    CHECK(seen[kind] >= 200);
  }
}

TEST_CASE("a deadlock of some is found while others work") {
  const RankState busy = in_state(Activity::running);
  const auto with_master = [&](const RankState& master) {
    return stuck_in_pool({master, receiving({2}), receiving({1}), busy});
  };
  CHECK(with_master(awaiting_replies({1, 2, 3})) == Ranks{0, 1, 2});
  CHECK(with_master(awaiting_replies({1, 2, 3}, Quorum::any)) == Ranks{1, 2});
  CHECK(find_stuck(spmd_job({{}, collecting(), receiving({1}), busy})) == Ranks{1, 2});
  CHECK(stuck_in_pool({receiving({0}), busy}) == Ranks{0});
}

TEST_CASE("a rank that may still act is no evidence") {
  for (const Activity activity :
       {Activity::starting, Activity::running, Activity::stopped, Activity::unreachable}) {
    CHECK(stuck_in_pool({receiving({1}), in_state(activity)}).empty());
  }
  for (const WaitKind kind : {WaitKind::transfer, WaitKind::opaque}) {
    RankState other = receiving({0});
    other.wait.kind = kind;
    CHECK(stuck_in_pool({receiving({1}), other}).empty());
  }
  CHECK(stuck_in_pool({receiving({1}), with(receiving({0}), &RankState::answered, false)}).empty());
}

TEST_CASE("an idle, dead or finished slave is stuck only if the master is") {
  for (const Activity activity : {Activity::idle, Activity::dead, Activity::finished}) {
    CHECK(stuck_in_pool({in_state(Activity::running), receiving({2}), in_state(activity)}).empty());
    CHECK(stuck_in_pool({awaiting_replies({1}), receiving({2}), in_state(activity)}) ==
          Ranks{0, 1, 2});
  }
  const Snapshot commanding = pool_job({receiving({1}), in_state(Activity::idle)});
  CHECK(find_stuck(with_message_in_flight(commanding, {0, 1})).empty());
}

TEST_CASE("a collective whose outcome is on its way is not stuck") {
  const auto in_round = [](const RankState& state, std::uint64_t number, bool is_leaving = false) {
    return with(state, &RankState::rounds, {{{}, number, is_leaving}});
  };
  const RankState waiter = in_round(collecting(), 3);
  const auto stuck_with = [&](const RankState& member) {
    return stuck_in_pool({waiter, waiter, member});
  };
  CHECK(stuck_with(in_round(receiving({0}), 3)) == Ranks{0, 1, 2});
  // It has yet to hear of a collective that failed without it.
  CHECK(stuck_with(in_round(receiving({0}), 2)) == Ranks{0, 1, 2});
  CHECK(stuck_with(in_round(receiving({0}), 4)).empty());
  CHECK(stuck_with(in_round(receiving({0}), 3, true)).empty());
  CHECK(stuck_with(in_round(in_state(Activity::dead), 3)).empty());

  // It has freed the communicator, before the collective or after it.
  CHECK(stuck_with(receiving({0})) == Ranks{0, 1, 2});
  const Snapshot freed = spmd_job({receiving({1}), waiter, waiter});
  CHECK(find_stuck(with_message_in_flight(freed, {2, 1})).empty());
  CHECK(find_stuck(spmd_job({receiving({1}), waiter, {}})).empty());
}

TEST_CASE("a message in flight hides no deadlock of other ranks") {
  const Snapshot pairs = spmd_job({receiving({1}), receiving({0}), receiving({3}), receiving({2})});
  CHECK(find_stuck(with_message_in_flight(pairs, {0, 1})) == Ranks{2, 3});
  CHECK(find_stuck(with_message_in_flight(pairs, {0, 2})) == Ranks{0, 1, 2, 3});
}

TEST_CASE("a surplus on one channel does not make up for a lack on another") {
  // Rank 0 has a message under way to rank 1, and rank 2's state is from before it sent one there.
  const std::vector<std::vector<Channel>> channels{
      {{}, {1, 0}, {}}, {{0, 0}, {}, {0, 1}}, {{}, {0, 0}, {}}};
  const Route back{{1, 1}, {0, 1}};
  Audit audit({all_routes(3), back}, 3);
  for (Rank rank = 0; rank < 3; ++rank) {
    CHECK(audit.quiet().size() == (rank < 2 ? 0 : 1));
    audit.add(rank, balances_of(rank, channels[rank], audit.routes_of(rank)));
  }
  CHECK(audit.quiet() == std::vector{back});
}

TEST_CASE("folded needs give the verdicts and culprits of those that they stand for") {
  int deadlocks = 0;
  for (int seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    sim::Random random(seed);
    const Rank size = random.between(2, 40);
    std::vector<RankState> states{in_state(Activity::running)};
    while (static_cast<Rank>(states.size()) < size) {
      const Rank first = random.between(0, size - 1);
      Ranks from(random.between(1, std::min(size - first, seed % 2 == 0 ? 3 : size)));
      std::iota(from.begin(), from.end(), first);
      states.push_back(receiving(from, 1, random.chance(0.9) ? Quorum::any : Quorum::all));
    }
    const Snapshot plain = spmd_job(states);
    Snapshot folded = plain;
    for (RankState& state : folded.ranks) fold_needs(state.wait.needs);
    CHECK(folded.ranks[1].wait.needs.size() == 1);
    const Ranks stuck = find_stuck(plain);
    deadlocks += stuck.empty() ? 0 : 1;
    CHECK(find_stuck(folded) == stuck);
    CHECK(find_stuck(with_message_in_flight(folded, {1, size - 1})) ==
          find_stuck(with_message_in_flight(plain, {1, size - 1})));
    Ranks held;
    for (Rank rank = 1; rank < size; ++rank) {
      if (find_culprits(plain, rank) == Ranks{0}) held.push_back(rank);
    }
    CHECK(find_held_by(folded, 0).list() == held);
    CHECK(report_json({{}, "", "", {}, {}, folded}) == report_json({{}, "", "", {}, {}, plain}));
  }
  CHECK(deadlocks > 50);
  CHECK(deadlocks < 290);
}

TEST_CASE("a verdict covers 10,000 ranks") {
  for (const char* shape : {"ring", "any source", "collective"}) {
    const Snapshot job = stuck_job(10000, shape);
    const Ranks stuck = find_stuck(job);
    CHECK(stuck.size() == 10000);
    CHECK(explain_stuck(job, stuck, 0).kind == FaultKind::deadlock);
  }
}

}  // namespace rmpipp::units
