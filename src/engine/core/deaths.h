// What one rank knows of the pool's deaths. A death is pending until the master's R acknowledges
// it, just before it tells the user. After that it still concerns the commands given before.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "engine/core/membership.h"
#include "transport/wire.h"

namespace rmpipp {

class Deaths {
 public:
  // `on_change` is called after each death and each revival.
  Deaths(const Membership& job, Wire& wire, std::function<void()> on_change)
      : job_(job), wire_(wire), on_change_(std::move(on_change)) {}

  void record(const Death& death);
  void accept(const Revive& revive);
  // On the master. False unless that R's death is pending.
  bool acknowledge(Rank rank, std::int32_t pid);
  // The pool is closed.
  void clear();

  [[nodiscard]] const std::map<Rank, Death>& pending() const { return pending_; }
  [[nodiscard]] bool is_pending(Rank rank) const { return pending_.count(rank) > 0; }
  // True if what `actor` does in this command was meant for an earlier R of `rank`. The master is
  // always up to date.
  [[nodiscard]] bool predates(Rank actor, CommandId command_id, Rank rank) const;
  // The deaths that keep `actor`, in this command, from ever hearing from a member of `group`.
  [[nodiscard]] std::vector<Death> among(Group group, Rank actor, CommandId command_id) const;

 private:
  const Membership& job_;
  Wire& wire_;
  std::function<void()> on_change_;
  std::map<Rank, Death> pending_;
  std::map<Rank, Revive> revived_;
};

}  // namespace rmpipp
