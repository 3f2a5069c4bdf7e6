// One simulated cluster. The engine reaches it through the same functions by which it reaches MPI
// and the system: network.cpp and system.cpp stand in for those.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnose/report.h"
#include "simulator/random.h"
#include "simulator/scheduler.h"

namespace rmpipp::sim {

// A cluster without chance, on which times can be compared. MPI's blocking calls take no time.
struct Model {
  int ranks_per_host = 32;  // consecutive ones
  Seconds near_latency = 0.5e-6;
  Seconds far_latency = 2e-6;
  double near_bandwidth = 1e10;  // bytes a second, for each sender
  double far_bandwidth = 1e10;   // for all that leaves one host, and for all that enters one
  Seconds overhead = 1e-6;       // that a message takes of its sender's time, and of its receiver's
};

// What a process has handed to MPI, and taken from it.
struct Load {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;

  [[nodiscard]] std::uint64_t messages() const { return sent + received; }
};

// How the cluster behaves.
struct Conditions {
  int hosts = 1;
  Seconds latency = 1e-5;    // the most that a message takes, apart from its size
  double bandwidth = 1e9;    // bytes a second, between any two ranks on different hosts
  std::size_t eager = 4096;  // a larger send ends only once it is received
  double preemption = 0;     // the chance that a process loses its core, at each look at the clock
  bool has_shortcuts = false;  // processes on one host can read and map each other's memory
  std::optional<Model> model;  // takes the place of `hosts`, `latency` and `bandwidth`
};

struct Fabric;

class World {
 public:
  World(const Conditions& conditions, std::uint64_t seed);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  // Starts `count` ranks, as mpirun does.
  void launch(int count, const std::function<void(int)>& main);
  // Ends the run. Only the first failure counts.
  void fail(const std::string& what);
  void require(bool holds, const char* what) {
    if (!holds) fail(what);
  }
  // What the processes that have not ended are doing.
  [[nodiscard]] std::string describe_stragglers() const;

  const Conditions conditions;
  Random random;
  Scheduler scheduler;
  std::function<void(const std::vector<std::string>& command)> spawned_main;

  std::optional<std::string> failure;
  std::vector<Report> reports;
  std::map<std::int32_t, std::string> doing;     // by pid
  std::unordered_map<std::int32_t, Load> loads;  // by pid
  std::uint64_t trace = 0;                       // a hash of all messages and their times
  std::unique_ptr<Fabric> fabric;
};

World& world();

}  // namespace rmpipp::sim
