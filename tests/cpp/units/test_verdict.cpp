#include <algorithm>
#include <map>
#include <numeric>

#include "diagnose/explain.h"
#include "units/checks.h"
#include "units/toy_job.h"

namespace rmpipp::units {
namespace {

constexpr int kNever = -1;

// The states when each rank's is taken at its own moment.
Snapshot taken_at(const std::vector<ToyJob>& history, const std::vector<int>& moments,
                  bool has_master) {
  std::vector<RankState> states(moments.size());
  for (Rank rank = 0; rank < static_cast<Rank>(moments.size()); ++rank) {
    if (moments[rank] != kNever) states[rank] = history[moments[rank]].state_of(rank);
  }
  return has_master ? pool_job(states) : spmd_job(states);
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
    const Snapshot end = taken_at(history, std::vector<int>(size, last), has_master);
    const bool is_deadlocked =
        std::any_of(end.ranks.begin(), end.ranks.end(),
                    [](const RankState& state) { return state.activity == Activity::waiting; });
    ++seen[is_deadlocked ? "deadlocked" : "healthy"];
    Ranks expected(is_deadlocked ? size : 0);
    std::iota(expected.begin(), expected.end(), 0);
    if (find_stuck(end) != expected) missed.push_back(seed);

    for (int trial = 1; trial <= 16; ++trial) {
      const std::vector<int> moments = draw_moments(trial, size, last, random);
      const Ranks stuck = find_stuck(taken_at(history, moments, has_master));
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
  const RankState commanding = with(receiving({1}), &RankState::channels, {{1, 1, 0}});
  CHECK(stuck_in_pool({commanding, in_state(Activity::idle)}).empty());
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
  const RankState relay = with(waiter, &RankState::channels, {{1, 1, 0}});
  CHECK(find_stuck(spmd_job({receiving({1}), waiter, relay})).empty());
  CHECK(find_stuck(spmd_job({receiving({1}), waiter, {}})).empty());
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
