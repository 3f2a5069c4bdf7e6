// What one rank knows of the pool's deaths. A death is pending until the master has been told.
// After that it still concerns the commands that were given before.
#pragma once

#include <map>
#include <vector>

#include "engine/transport/message.h"

namespace rmpipp {

class Deaths {
 public:
  // False if it is old news.
  bool record(const Death& death) {
    const auto last = revived_.find(death.rank);
    if (last != revived_.end() && death.incarnation <= last->second.death.incarnation) return false;
    pending_.insert_or_assign(death.rank, death);
    return true;
  }

  void revive(const Revive& revive) {
    const auto pending = pending_.find(revive.death.rank);
    if (pending != pending_.end() && pending->second.incarnation <= revive.death.incarnation) {
      pending_.erase(pending);
    }
    revived_.insert_or_assign(revive.death.rank, revive);
  }

  [[nodiscard]] const std::map<Rank, Death>& pending() const { return pending_; }
  [[nodiscard]] bool is_pending(Rank rank) const { return pending_.count(rank) > 0; }

  // True if what `actor` does in `era` was meant for an earlier R of `rank`. The master is always
  // up to date.
  [[nodiscard]] bool predates(Rank actor, Era era, Rank rank) const {
    const auto last = revived_.find(rank);
    return actor != 0 && last != revived_.end() && era <= last->second.era;
  }

  // The deaths that keep `actor`, in `era`, from ever hearing from a member of `group`.
  [[nodiscard]] std::vector<Death> among(Group group, Rank actor, Era era) const {
    std::vector<Death> deaths;
    for (const auto& [rank, death] : pending_) {
      if (group.contains(rank)) deaths.push_back(death);
    }
    for (const auto& [rank, last] : revived_) {
      if (group.contains(rank) && !is_pending(rank) && predates(actor, era, rank)) {
        deaths.push_back(last.death);
      }
    }
    return deaths;
  }

 private:
  std::map<Rank, Death> pending_;
  std::map<Rank, Revive> revived_;
};

}  // namespace rmpipp
