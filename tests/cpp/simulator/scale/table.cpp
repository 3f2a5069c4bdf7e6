// Prints the model, and the simulated cost of each scene as a table in Markdown.
#include <cstdio>
#include <string>

#include "base/build.h"
#include "diagnose/wording.h"
#include "simulator/scale/scenes.h"

namespace rmpipp::sim {
namespace {

struct Row {
  const char* name;
  Scene scene;
};

void print_model(const Model& model) {
  std::printf(
      "Simulated, with %d ranks on a host. A message takes %g us of its sender's time and as much "
      "of its\nreceiver's. It travels for %g us and at %g GB/s within a host, and for %g us "
      "between hosts, each\nof which sends and receives %g GB/s in all. Computing takes no "
      "time.\n\n",
      model.ranks_per_host, model.overhead * 1e6, model.near_latency * 1e6,
      model.near_bandwidth / 1e9, model.far_latency * 1e6, model.far_bandwidth / 1e9);
}

void print_rows(const Cluster& cluster, const std::vector<Row>& rows) {
  std::vector<Scene> scenes;
  scenes.reserve(rows.size());
  for (const Row& row : rows) scenes.push_back(row.scene);
  const std::vector<Cost> costs = measure(cluster, scenes);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Cost& cost = costs[i];
    const bool is_long = cost.time >= 0.1;
    std::printf("| %s | %d | %.*f %s | %s | %s | %s |\n", rows[i].name, cluster.ranks,
                is_long ? 2 : 0, cost.time * (is_long ? 1 : 1e6), is_long ? "s" : "us",
                std::to_string(cost.busiest()).c_str(), std::to_string(cost.total().sent).c_str(),
                format_bytes(cost.total().bytes_sent).c_str());
  }
  std::fflush(stdout);
}

void print_table() {
  print_model({});
  std::printf("| Scene | Ranks | Time | Busiest rank's messages | All messages | All bytes |\n");
  std::printf("|---|--:|--:|--:|--:|--:|\n");
  for (const Rank ranks : job_sizes(4096)) {
    print_rows({ranks}, {{"Barrier", scenes::barrier},
                         {"Broadcast of 1 double", scenes::broadcast},
                         {"Allreduce of 1 double", scenes::allreduce},
                         {"Naming a deadlock", scenes::deadlock},
                         {"Naming a mismatch", scenes::mismatch},
                         {"Waiting a minute for one rank", scenes::long_wait(ranks - 1, 60)}});
    print_rows({ranks, Shape::supervised}, {{"Telling of a death", scenes::death}});
  }
}

}  // namespace
}  // namespace rmpipp::sim

// As in main.cpp, which this program does without.
const std::uint32_t rmpipp::kBuild = 1;

int main() { rmpipp::sim::print_table(); }
