#include <doctest/doctest.h>

#include "simulator/actor.h"
#include "simulator/scale/scenes.h"

namespace rmpipp::sim {

TEST_CASE("the harness charges a message what the model says") {
  Cluster cluster;
  cluster.model.near_latency = 1e-3;
  cluster.model.far_latency = 5e-3;
  cluster.model.far_bandwidth = 1e6;
  cluster.model.overhead = 1e-4;
  const auto message_to = [](Rank to) {
    return [to](Player& player) {
      if (player.rank == 0) player.perform(Send{player.comm, to, 0}, {make_payload(0, 1000)});
      if (player.rank == to) player.perform(Receive{player.comm, 0, 0, Format::raw});
    };
  };
  cluster.tuning.has_detector = false;
  const std::vector<Cost> costs = measure(cluster, {message_to(31), message_to(32)});
  const Load sender = costs[1].loads[0];
  CHECK(sender.sent == 1);
  CHECK(sender.bytes_sent > 1000);
  CHECK(costs[1].loads[32].bytes_received == sender.bytes_sent);
  CHECK(costs[1].loads[31].messages() == 0);
  CHECK(costs[1].total().sent == costs[1].total().received);
  // The receiver may tell the sender that it is alive, which takes it one more overhead.
  const auto excess = [](const Cost& cost, Seconds travel) { return cost.time - travel - 2e-4; };
  for (const Seconds more :
       {excess(costs[0], 1e-3),
        excess(costs[1], 5e-3 + static_cast<double>(sender.bytes_sent) / 1e6)}) {
    CHECK(more >= 0);
    CHECK(more < 1.2e-4);
  }
}

TEST_CASE("the harness plays on after a fault, with or without a master") {
  const std::vector<Cost> spmd = measure({}, {scenes::deadlock, scenes::allgather});
  CHECK(spmd[0].raised(FaultKind::deadlock) == 64);
  CHECK(spmd[0].reports.size() == 1);
  CHECK(spmd[1].raised(FaultKind::deadlock) == 0);
  const std::vector<Cost> pool =
      measure({64, Shape::supervised}, {scenes::death, scenes::allreduce});
  CHECK(pool[0].raised(FaultKind::slave_died) == 63);
  CHECK(pool[1].raised(FaultKind::slave_died) == 0);
}

TEST_CASE("the harness fails a scene that hangs") {
  Cluster cluster{2};
  cluster.tuning.has_detector = false;
  CHECK_THROWS_WITH(measure(cluster, {scenes::deadlock}), doctest::Contains("scene 0 hangs"));
}

}  // namespace rmpipp::sim
