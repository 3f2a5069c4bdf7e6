// Who is in a job: an SPMD world, or a master with the slaves of one spawn. Slaves are parked when
// their pool closes, so a job can see many pools, one at a time.
#pragma once

#include <algorithm>
#include <vector>

#include "os/doorbell.h"
#include "protocol/reply.h"

namespace rmpipp {

struct Membership {
  Rank rank = 0;
  std::vector<Member> members;
  std::vector<HostId> hosts;  // of each member
  bool is_spawned = false;
  bool is_shadow = false;   // see plain/shadow.h
  bool has_master = false;  // rank 0 is one
  bool has_supervisors = false;
  Rank pool_size = 0;      // with the master; 0 while no pool is open
  bool is_broken = false;  // some rank does not answer any more, so the job cannot end in order
  std::vector<const Doorstep*> near{};  // of the other ranks on this host

  [[nodiscard]] Rank capacity() const { return static_cast<Rank>(members.size()); }
  [[nodiscard]] bool has_pool() const { return pool_size > 0; }
  // With an open pool, its slaves and their master; else all ranks.
  [[nodiscard]] Rank size() const { return has_pool() ? pool_size : capacity(); }
  [[nodiscard]] bool is_slave() const { return has_master && rank != 0; }
  [[nodiscard]] bool is_supervised(Rank other) const { return has_supervisors && other != 0; }
  [[nodiscard]] bool spans_hosts(Group group) const {
    const auto first = hosts.begin() + group.first;
    return std::count(first, first + group.size, *first) < group.size;
  }

  [[nodiscard]] Death loss_of(Rank lost) const {
    Death death;
    death.rank = lost;
    death.incarnation = UINT32_MAX;
    death.kind = DeathKind::lost;
    death.host = members[lost].host;
    death.pid = members[lost].pid;
    return death;
  }
};

}  // namespace rmpipp
