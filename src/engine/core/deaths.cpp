#include "engine/core/deaths.h"

namespace rmpipp {

void Deaths::record(const Death& death) {
  const auto last = revived_.find(death.rank);
  if (last != revived_.end() && death.incarnation <= last->second.death.incarnation) return;
  pending_.insert_or_assign(death.rank, death);
  on_change_();
}

void Deaths::accept(const Revive& revive) {
  wire_.stamp.generation = after(wire_.stamp.generation);
  const auto pending = pending_.find(revive.death.rank);
  if (pending != pending_.end() && pending->second.incarnation <= revive.death.incarnation) {
    pending_.erase(pending);
  }
  revived_.insert_or_assign(revive.death.rank, revive);
  on_change_();
}

bool Deaths::acknowledge(Rank rank, std::int32_t pid) {
  const auto pending = pending_.find(rank);
  if (job_.rank != 0 || pending == pending_.end() || pending->second.pid != pid) return false;
  // The other kinds get no new R, and stay pending.
  if (pending->second.kind == DeathKind::crashed) {
    const Revive revival{pending->second, wire_.stamp.command_id};
    wire_.announce(job_.size(), revival);
    accept(revival);
  }
  return true;
}

void Deaths::clear() {
  pending_.clear();
  revived_.clear();
}

bool Deaths::predates(Rank actor, CommandId command_id, Rank rank) const {
  const auto last = revived_.find(rank);
  return actor != 0 && last != revived_.end() && command_id <= last->second.command_id;
}

std::vector<Death> Deaths::among(Group group, Rank actor, CommandId command_id) const {
  std::vector<Death> deaths;
  for (const auto& [rank, death] : pending_) {
    if (group.contains(rank)) deaths.push_back(death);
  }
  for (const auto& [rank, last] : revived_) {
    if (group.contains(rank) && !is_pending(rank) && predates(actor, command_id, rank)) {
      deaths.push_back(last.death);
    }
  }
  return deaths;
}

}  // namespace rmpipp
