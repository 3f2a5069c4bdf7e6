#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "engine/collective/pattern.h"
#include "simulator/actor.h"
#include "simulator/scale/scenes.h"

namespace rmpipp::sim {
namespace {

// The first rank of the second host, through which that host's other ranks report.
constexpr Rank kInner = 32;

// Moves `size` bytes for each giver and taker. The root is the last rank, deep in the tree.
Scene moving(Collective operation, std::size_t size) {
  return [operation, size](Player& player) {
    Fingerprint print;
    print.operation = operation;
    if (!is_allgather(print)) print.root = player.size - 1;
    Payloads payloads;
    while (payloads.size() < payloads_owed(print, player.rank, player.size)) {
      payloads.push_back(make_payload(player.rank + payloads.size(), size));
    }
    const Items items = player.perform(Collect{player.comm, print}, std::move(payloads));
    std::size_t next = 0;
    for (Rank giver = 0; giver < player.size; ++giver) {
      if (!flows(print, giver, player.rank)) continue;
      check_payload(items.at(next++).payload, giver + (is_scatter(print) ? player.rank : 0), size);
    }
    world().require(next == items.size(), "a collective has given too much");
  };
}

void largest_with_its_rank(Player& player) {
  Fingerprint print{Collective::reduce,
                    player.size - 1,
                    Format::integer,
                    1,
                    Reduction::maxloc,
                    Algorithm::native,
                    {},
                    {},
                    kAnyCount};
  const std::int32_t own = player.rank % 50;
  const Items items = player.perform(
      Collect{player.comm, print}, {{Format::integer, {copy_to_part(Element::integer, &own, 4)}}});
  if (player.rank != print.root) return;
  const Part got = join_parts(items.at(0).payload);
  const std::array<std::int32_t, 2> expected{49, 49};
  world().require(got.size == 8 && std::memcmp(got.data, expected.data(), 8) == 0, "a wrong place");
}

void duplicate(Player& player) { player.perform(Duplicate{player.comm, CommNumber{7}}); }

// Rank `wrong` has one element too many.
Scene gathering_shares(Rank wrong) {
  return [wrong](Player& player) {
    Fingerprint print;
    print.operation = Collective::gatherv;
    print.root = 5;
    for (Rank rank = 0; player.rank == print.root && rank < player.size; ++rank) {
      print.counts.push_back(rank % 7);
    }
    print.own_count = player.rank % 7 + (player.rank == wrong ? 1 : 0);
    player.perform(Collect{player.comm, print}, {make_payload(0, print.own_count)});
  };
}

// The inner rank computes for a minute before it plays `scene`. No other may wait for that.
Scene while_inner_computes(const Scene& scene) {
  return [scene](Player& player) {
    if (player.rank == kInner) player.compute(60);
    const Seconds start = world().scheduler.now();
    try {
      scene(player);
    } catch (const Signalled&) {
      world().require(world().scheduler.now() < start + 10, "a fault has waited for a busy rank");
      throw;
    }
  };
}

}  // namespace

TEST_CASE("no rank handles many messages in a small collective") {
  for (const Rank ranks : job_sizes()) {
    CAPTURE(ranks);
    const double log = std::log2(ranks);
    for (const Cost& cost :
         measure({ranks}, {scenes::barrier, scenes::broadcast, moving(Collective::broadcast, 2000),
                           scenes::allreduce, largest_with_its_rank, gathering_shares(kNoRank),
                           moving(Collective::scatter, 8), duplicate})) {
      CHECK(std::count(cost.faults.begin(), cost.faults.end(), std::nullopt) == ranks);
      CHECK(cost.busiest() <= 5 * log);
      CHECK(cost.total().sent <= 6 * ranks);
      CHECK(cost.time < 20e-6 * log);
    }
  }
}

TEST_CASE("no collective sends a message for each pair of ranks") {
  for (const int ranks_per_host : {32, 128}) {
    Cluster cluster{128};
    cluster.model.ranks_per_host = ranks_per_host;
    std::vector<Scene> all;
    for (const Collective operation :
         {Collective::broadcast, Collective::gather, Collective::allgather, Collective::scatter}) {
      for (const std::size_t size : {8, 3000}) all.push_back(moving(operation, size));
    }
    for (const Cost& cost : measure(cluster, all)) CHECK(cost.total().sent <= 6 * cluster.ranks);
  }
}

TEST_CASE("large broadcasts and gathers between hosts are left to MPI") {
  constexpr std::size_t kSize = 100000;
  for (const Cost& cost :
       measure({}, {moving(Collective::broadcast, kSize), moving(Collective::gather, kSize)})) {
    CHECK(cost.total().bytes_sent < kSize);
  }
}

TEST_CASE("two ranks agree in the time of one message") {
  Cluster cluster{2};
  cluster.model.near_latency = 1e-4;
  for (const Cost& cost : measure(
           cluster, {scenes::barrier, scenes::broadcast, scenes::allreduce, scenes::allgather})) {
    CHECK(cost.time < 1.5e-4);
  }
}

TEST_CASE("a mismatch deep in the tree is laid to its rank") {
  const std::vector<Cost> costs = measure({}, {scenes::mismatch, gathering_shares(40)});
  CHECK(costs[0].raised(FaultKind::mismatch) == 64);
  CHECK(costs[0].faults[kInner].value().ranks.list() == std::vector<Rank>{63});
  CHECK(costs[1].raised(FaultKind::mismatch) == 64);
  CHECK(costs[1].faults[kInner].value().ranks.list() == std::vector<Rank>{40});
}

TEST_CASE("an inner rank that computes hides nothing below it") {
  const auto forfeit = [](Player& player) {
    if (player.rank != kInner + 1) return scenes::barrier(player);
    player.perform(Forfeit{player.comm, "It has no data."});
  };
  const auto crossed = [](Player& player) {
    if (player.rank != kInner + 2) return scenes::barrier(player);
    player.perform(Receive{player.comm, kInner + 1, 0, Format::raw});
  };
  const std::vector<Cost> costs = measure({}, {while_inner_computes(forfeit), scenes::allreduce,
                                               while_inner_computes(crossed), scenes::allreduce});
  CHECK(costs[0].raised(FaultKind::usage) == 63);
  CHECK(costs[2].raised(FaultKind::deadlock) == 64);
  for (const Cost& after : {costs[1], costs[3]}) {
    CHECK(std::count(after.faults.begin(), after.faults.end(), std::nullopt) == 64);
  }
}

TEST_CASE("the death of an inner rank fails a collective on all others, and not the next") {
  const auto death = [](Player& player) {
    if (player.rank != kInner) return scenes::allreduce(player);
    player.compute(0.01);
    Player::crash();
  };
  const std::vector<Cost> costs = measure({64, Shape::supervised}, {death, scenes::allreduce});
  CHECK(costs[0].raised(FaultKind::slave_died) == 63);
  CHECK(std::count(costs[1].faults.begin(), costs[1].faults.end(), std::nullopt) == 64);
}

}  // namespace rmpipp::sim
