// Numbers the processes of a job: the first world from 0, and a spawned world after its parents.
#pragma once

#include <unordered_map>
#include <vector>

#include "pmpi/library.h"
#include "profile/record.h"

namespace rmpipp::pmpi {

constexpr int kUnknownRank = -1;

struct CommRanks {
  int rank = 0;
  int local_size = 0;
  bool inter = false;
  std::vector<int> peers;                // the job's rank of each rank that a call can name
  std::vector<profile::RankRun> others;  // the same as runs, without this process

  [[nodiscard]] int size() const { return static_cast<int>(peers.size()); }
};

class JobRanks {
 public:
  JobRanks();

  [[nodiscard]] int own_rank() const { return own_rank_; }
  [[nodiscard]] bool was_spawned() const { return worlds_.front().first > 0; }

  // The reference holds until forget().
  const CommRanks& describe(MPI_Comm comm);
  void forget(MPI_Comm comm) { known_.erase(comm); }
  void add_children(MPI_Comm intercomm);

 private:
  // The groups live as long as MPI does.
  struct World {
    MPI_Group group;
    int first;
  };

  void add_remote_world(MPI_Comm intercomm, int first);
  [[nodiscard]] std::vector<int> translate(MPI_Group group) const;

  int own_rank_ = 0;
  std::vector<World> worlds_;
  std::unordered_map<MPI_Comm, CommRanks> known_;
};

}  // namespace rmpipp::pmpi
