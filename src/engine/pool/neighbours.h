// The spawned ranks on a master's own host. Without mpirun nothing ends a master when one of them
// is lost, so it has to look for itself.
#pragma once

#include <map>
#include <vector>

#include "os/process.h"
#include "protocol/reply.h"

namespace rmpipp {

class Neighbours {
 public:
  void watch(const std::vector<Member>& members) {
    for (Rank rank = 1; rank < static_cast<Rank>(members.size()); ++rank) {
      if (members[rank].host != members[0].host) continue;
      // The pid of a rank in another container means nothing here.
      const ProcessWatch process(members[rank].pid);
      if (!process.gone()) processes_.emplace(rank, process);
    }
  }

  // Each is listed once. Looks only in a wait that has lasted, and then rarely.
  std::vector<Rank> newly_lost(Seconds waiting_since, Seconds now) {
    std::vector<Rank> lost;
    if (now - waiting_since < kBetweenLooks || now - looked_at_ < kBetweenLooks) return lost;
    looked_at_ = now;
    for (const auto& [rank, process] : processes_) {
      if (process.gone()) lost.push_back(rank);
    }
    for (const Rank rank : lost) processes_.erase(rank);
    return lost;
  }

 private:
  static constexpr Seconds kBetweenLooks = 1;

  std::map<Rank, ProcessWatch> processes_;
  Seconds looked_at_ = 0;
};

}  // namespace rmpipp
