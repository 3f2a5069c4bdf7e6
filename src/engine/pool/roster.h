// Where the ranks of a job stand in the life of a pool, and of the job itself.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/transport/message.h"

namespace rmpipp {

struct Roster {
  // On a master.
  std::set<Rank> ready;
  std::vector<Death> failed_starts;
  std::set<Rank> closed;
  bool has_seen_fault = false;

  // On a slave.
  std::optional<Open> invitation;  // not yet followed
  bool has_said_ready = false;
  bool has_left = false;  // its loop has ended before the close

  // In a shadow.
  std::map<Rank, std::deque<Attend>> attending;

  // At the end of a job.
  Rank finished = 0;  // on rank 0
  bool dismissed = false;
};

}  // namespace rmpipp
