// Runs small programs on the real engine at up to thousands of ranks, and says what each has cost
// under a Model of the cluster.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "simulator/program.h"
#include "simulator/r_session.h"

namespace rmpipp::sim {

// One rank's R.
class Player {
 public:
  Player(RSession& session, Rank rank, Rank size, CommNumber comm, const Limits& limits)
      : rank(rank), size(size), comm(comm), session_(session), limits_(limits) {}

  // Throws Signalled, after a master has acknowledged any death.
  template <class Asked>
  typename ResultOf<Asked>::type perform(Asked action, Payloads payloads = {}) {
    return std::get<typename ResultOf<Asked>::type>(
        request(std::move(action), std::move(payloads)).result);
  }
  // Without a supervisor, the rank serves nobody meanwhile.
  void compute(Seconds duration) { session_.compute(duration, true); }
  // For a supervised slave.
  [[noreturn]] static void crash() { throw Killed{}; }

  const Rank rank;
  const Rank size;
  const CommNumber comm;  // of all ranks

 private:
  Reply request(Action action, Payloads payloads);

  RSession& session_;
  const Limits& limits_;
};

// What each rank does. All begin at the same moment, in a job that is at rest.
using Scene = std::function<void(Player&)>;

struct Cost {
  Seconds time = 0;  // until the last rank has returned, raised or crashed
  // By rank, with what the engines still send after that. MPI's own collectives are not counted.
  std::vector<Load> loads;
  std::vector<std::optional<Fault>> faults;  // by rank
  std::vector<Report> reports;

  [[nodiscard]] Load total() const;
  // The most messages that one rank has sent and received.
  [[nodiscard]] std::uint64_t busiest() const;
  [[nodiscard]] Rank raised(FaultKind kind) const;
};

struct Cluster {
  Rank ranks = 64;
  Shape shape = Shape::spmd;  // or supervised, where rank 0 is the master
  Model model{};
  Limits limits{};
  Tuning tuning{};
};

// Plays the scenes in turn in one job, since its start is what takes long: each rank has a table of
// all the others. Throws std::runtime_error if the job hangs or a scene calls world().fail().
std::vector<Cost> measure(const Cluster& cluster, const std::vector<Scene>& scenes);

// The sizes at which tests hold their bounds: 64, 1,024 and 4,096 ranks, up to MOST_RANKS in the
// environment, or else `most`.
std::vector<Rank> job_sizes(Rank most = 1024);

}  // namespace rmpipp::sim
