// The detector's messages. They are not counted, and overtake the others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "protocol/collective_messages.h"

namespace rmpipp {

// What the asker will do with the states, so that others need not ask for the same.
enum class Errand : std::uint8_t { verdict, slow_report, timeout, stall };
constexpr Errand last_of(Errand /*unused*/) { return Errand::stall; }

struct Query {
  std::uint64_t survey = 0;
  bool detailed = false;
  std::vector<Errand> errands;
  Seconds lease = 0;          // see Lease
  std::vector<Route> routes;  // that touch the rank that is asked
  [[nodiscard]] bool is_for(Errand errand) const {
    return std::find(errands.begin(), errands.end(), errand) != errands.end();
  }
  RMPIPP_FIELDS(survey, detailed, errands, lease, routes)
};

struct Answer {
  std::uint64_t survey = 0;
  RankState state;
  std::vector<RouteBalance> balances;  // of the query's routes, at the moment of the state
  RMPIPP_FIELDS(survey, state, balances)
};

// For this long its sender judges the job, and wants an Update whenever the receiver has settled in
// a new state. It replaces any earlier one.
struct Lease {
  Seconds duration = 0;
  RMPIPP_FIELDS(duration)
};

// The judge replies with a Lease.
struct Update {
  RankState state;
  RMPIPP_FIELDS(state)
};

struct Condemn {
  WaitId wait{};
  Fault fault;
  RankSet stuck;
  std::vector<Voided> voided;
  RMPIPP_FIELDS(wait, fault, stuck, voided)
};

struct Condemned {};
struct Sentence {};

// In a large job, one rank's survey settles all waits that have run past their timeouts.
struct Overdue {
  WaitId wait{};
  std::optional<Fault> fault;  // none if it hangs on a busy master, and so gets more time
  RMPIPP_FIELDS(wait, fault)
};

// Likewise for budgets: the job cannot go on unless the receiver takes more from these.
struct GiveWay {
  RankSet senders;
  RMPIPP_FIELDS(senders)
};

}  // namespace rmpipp
