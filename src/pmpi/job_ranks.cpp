#include "pmpi/job_ranks.h"

#include <numeric>

namespace rmpipp::pmpi {

namespace {

std::vector<profile::RankRun> as_runs(const std::vector<int>& ranks, int without) {
  std::vector<profile::RankRun> runs;
  for (const int rank : ranks) {
    if (rank == kUnknownRank || rank == without) continue;
    if (!runs.empty() && runs.back().first + runs.back().count == rank) {
      ++runs.back().count;
    } else {
      runs.push_back({rank, 1});
    }
  }
  return runs;
}

}  // namespace

JobRanks::JobRanks() {
  MPI_Comm parent = constants().no_comm;
  RMPIPP_REAL(MPI_Comm_get_parent)(&parent);
  World own{{}, 0};
  if (parent != constants().no_comm) RMPIPP_REAL(MPI_Comm_remote_size)(parent, &own.first);
  RMPIPP_REAL(MPI_Comm_group)(constants().world, &own.group);
  RMPIPP_REAL(MPI_Comm_rank)(constants().world, &own_rank_);
  own_rank_ += own.first;
  worlds_.push_back(own);
  if (was_spawned()) add_remote_world(parent, 0);
}

void JobRanks::add_remote_world(MPI_Comm intercomm, int first) {
  World world{{}, first};
  RMPIPP_REAL(MPI_Comm_remote_group)(intercomm, &world.group);
  worlds_.push_back(world);
}

void JobRanks::add_children(MPI_Comm intercomm) {
  add_remote_world(intercomm, describe(intercomm).local_size);
  forget(intercomm);
}

std::vector<int> JobRanks::translate(MPI_Group group) const {
  int size = 0;
  RMPIPP_REAL(MPI_Group_size)(group, &size);
  std::vector<int> members(size);
  std::iota(members.begin(), members.end(), 0);
  std::vector<int> ranks(size, kUnknownRank);
  std::vector<int> found(size);
  for (const World& world : worlds_) {
    RMPIPP_REAL(MPI_Group_translate_ranks)(group, size, members.data(), world.group, found.data());
    for (int i = 0; i < size; ++i) {
      if (found[i] != MPI_UNDEFINED) ranks[i] = world.first + found[i];
    }
  }
  return ranks;
}

const CommRanks& JobRanks::describe(MPI_Comm comm) {
  const auto [entry, is_new] = known_.try_emplace(comm);
  CommRanks& described = entry->second;
  if (!is_new) return described;

  int inter = 0;
  RMPIPP_REAL(MPI_Comm_test_inter)(comm, &inter);
  described.inter = inter != 0;
  RMPIPP_REAL(MPI_Comm_rank)(comm, &described.rank);
  RMPIPP_REAL(MPI_Comm_size)(comm, &described.local_size);
  MPI_Group group{};
  (described.inter ? RMPIPP_REAL(MPI_Comm_remote_group) : RMPIPP_REAL(MPI_Comm_group))(comm,
                                                                                       &group);
  described.peers = translate(group);
  RMPIPP_REAL(MPI_Group_free)(&group);
  described.others = as_runs(described.peers, own_rank_);
  return described;
}

}  // namespace rmpipp::pmpi
