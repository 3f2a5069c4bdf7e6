// What surveys, verdicts and the news of a death cost. Each bound is for one rank on average, and
// is the same at every size.
#include <doctest/doctest.h>

#include <algorithm>

#include "simulator/actor.h"
#include "simulator/scale/scenes.h"

namespace rmpipp::sim {
namespace {

// Even half of its ranks are too many for each error to come with the status of all.
constexpr Rank kLarge = 2 * kMostServedSingly + 4;

std::vector<Rank> large_sizes() {
  std::vector<Rank> sizes = job_sizes();
  sizes.front() = kLarge;
  return sizes;
}

void check_cost(const Cost& cost, double most_messages, double most_bytes) {
  const auto ranks = static_cast<double>(cost.loads.size());
  CHECK(static_cast<double>(cost.total().sent) / ranks <= most_messages);
  CHECK(static_cast<double>(cost.total().bytes_sent) / ranks <= most_bytes);
}

void receive(Player& player, Rank from) {
  player.perform(Receive{player.comm, from, 0, Format::raw});
}

void listen_to_anybody(Player& player) { receive(player, kAnySource); }

// The lower half cannot answer, and the lowest ranks have the earliest turns.
void deadlock_of_upper_half(Player& player) {
  player.rank < player.size / 2 ? player.compute(3) : receive(player, player.rank ^ 1);
}

void barrier_without_last(Player& player) {
  player.rank + 1 == player.size ? receive(player, 0) : scenes::barrier(player);
}

void send_to_all(Player& player, std::size_t bytes) {
  for (Rank step = 1; step < player.size; ++step) {
    player.perform(Send{player.comm, (player.rank + step) % player.size, 0},
                   {make_payload(0, bytes)});
  }
  for (Rank step = 1; step < player.size; ++step) listen_to_anybody(player);
}

}  // namespace

TEST_CASE("a verdict costs the same for each rank in a job of any size") {
  for (const Rank size : large_sizes()) {
    CAPTURE(size);
    const std::vector<Cost> costs =
        measure({size}, {scenes::deadlock, listen_to_anybody, deadlock_of_upper_half,
                         barrier_without_last, scenes::mismatch});
    for (std::size_t scene = 0; scene < costs.size(); ++scene) {
      CAPTURE(scene);
      const Cost& cost = costs[scene];
      CHECK(cost.raised(scene == 4 ? FaultKind::mismatch : FaultKind::deadlock) ==
            (scene == 2 ? size / 2 : size));
      CHECK(cost.reports.size() == 1);
      CHECK(cost.time < (scene == 2 ? 3.2 : 1.5));
      check_cost(cost, 25, 6000);
    }
    CHECK(costs[1].faults[7]->ranks.text() == "0-6,8-" + std::to_string(size - 1));
    CHECK(costs[2].faults[size - 1]->ranks.list() == std::vector{size - 2});
  }
}

TEST_CASE("a verdict costs no more once every rank has talked with every other") {
  const auto talk = [](Player& player) { send_to_all(player, 1); };
  const std::vector<Cost> costs = measure(
      {kLarge},
      {listen_to_anybody, deadlock_of_upper_half, talk, listen_to_anybody, deadlock_of_upper_half});
  for (const std::size_t scene : {3, 4}) {
    CAPTURE(scene);
    CHECK(costs[scene].raised(FaultKind::deadlock) == costs[scene - 3].raised(FaultKind::deadlock));
    check_cost(costs[scene], 25, 6000);
  }
}

TEST_CASE("a long wait is surveyed ever more rarely, and by one rank") {
  for (const Rank size : large_sizes()) {
    CAPTURE(size);
    // The judge leaves, and all leases end at the same moment.
    const auto handover = [](Player& player) {
      if (player.rank == 0) receive(player, 1);
      if (player.rank == 1) {
        player.compute(10);
        player.perform(Send{player.comm, 0, 0}, {make_payload(0, 1)});
      }
      if (player.rank < 2) player.compute(10);
      scenes::barrier(player);
    };
    for (const Cost& cost :
         measure({size}, {scenes::long_wait(size - 1, 30), scenes::long_wait(0, 30), handover})) {
      CHECK(cost.reports.empty());
      check_cost(cost, 35, 7000);
    }
  }
}

TEST_CASE("a deadlock that forms during a long wait is named at once") {
  for (const Shape shape : {Shape::spmd, Shape::supervised}) {
    for (const Seconds late : {20.0, 23.0, 26.0}) {
      CAPTURE(late);
      const auto last_joins = [late](Player& player) {
        if (player.rank == 3) player.compute(late);
        scenes::deadlock(player);
      };
      // Rank 0 is the judge, until its message comes just before the others are stuck.
      const auto judge_leaves = [late](Player& player) {
        if (player.rank == 0) return receive(player, 1), player.compute(0.1);
        if (player.rank == 1) {
          player.compute(late);
          player.perform(Send{player.comm, 0, 0}, {make_payload(0, 1)});
        }
        receive(player, player.rank % 3 + 1);
      };
      const auto judge_is_stopped = [late](Player& player) {
        if (player.rank == 0) {
          Process* process = world().scheduler.current();
          const Seconds now = world().scheduler.now();
          world().scheduler.at(now + late - 0.1, [=] { process->stopped_until = now + late + 15; });
          return receive(player, 1);
        }
        if (player.rank == 1) player.compute(late);
        const Seconds began = world().scheduler.now();
        try {
          receive(player, player.rank % 3 + 1);
        } catch (const Signalled&) {
          if (player.rank != 1) throw;
          world().require(world().scheduler.now() - began < 2.5, "the verdict is late");
          player.perform(Send{player.comm, 0, 0}, {make_payload(0, 1)});
          throw;
        }
      };
      const std::vector<Cost> costs =
          measure({4, shape}, {last_joins, judge_leaves, judge_is_stopped});
      CHECK(costs[0].raised(FaultKind::deadlock) == 4);
      CHECK(costs[0].time < late + 0.7);
      CHECK(costs[1].raised(FaultKind::deadlock) == 3);
      CHECK(costs[1].time < late + 1.2);
      CHECK(costs[2].raised(FaultKind::deadlock) == 3);
    }
  }
}

TEST_CASE("ranks that time out together share a survey and a report") {
  const auto wait_for = [](Rank late) {
    return [late](Player& player) {
      if (player.rank != late) return receive(player, late);
      player.compute(6);
    };
  };
  Cluster cluster{kLarge};
  cluster.limits.timeout = 2;
  const std::vector<Cost> costs = measure(cluster, {wait_for(0), wait_for(kLarge - 1)});
  for (const Cost& cost : costs) {
    CHECK(cost.raised(FaultKind::timeout) == kLarge - 1);
    CHECK(cost.reports.size() <= 2);
    check_cost(cost, 20, 5000);
  }
  CHECK(costs[0].faults[99]->headline == "call timed out after 2 s of waiting for rank 0.");
  CHECK(costs[1].faults[99]->ranks.list() == std::vector{kLarge - 1});

  // Slaves that wait for a busy master get more time.
  cluster.shape = Shape::supervised;
  const Cost patient = measure(cluster, {scenes::long_wait(0, 10)}).front();
  CHECK(patient.raised(FaultKind::timeout) == 0);
  check_cost(patient, 25, 5000);
}

TEST_CASE("budgets that are all full give way after a shared survey") {
  const auto send_first = [](Player& player) {
    const Rank next = (player.rank + 1) % player.size;
    for (int i = 0; i < 3; ++i)
      player.perform(Send{player.comm, next, 0}, {make_payload(0, 50000)});
    for (int i = 0; i < 3; ++i) listen_to_anybody(player);
  };
  Cluster cluster{kLarge};
  cluster.limits.buffer = 1000;
  const Cost cost = measure(cluster, {send_first}).front();
  CHECK(cost.raised(FaultKind::deadlock) == 0);
  CHECK(cost.time < 1);
  check_cost(cost, 45, 160000);
}

TEST_CASE("the news of a death costs the same for each rank in a job of any size") {
  for (const Rank size : large_sizes()) {
    CAPTURE(size);
    const Cost cost = measure({size, Shape::supervised}, {scenes::death}).front();
    CHECK(cost.raised(FaultKind::slave_died) == size - 1);
    check_cost(cost, 3, 400);
  }
}

}  // namespace rmpipp::sim
