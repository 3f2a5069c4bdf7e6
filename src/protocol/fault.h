// An operation's failure, as it reaches R.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

enum class FaultKind : std::uint8_t {
  usage,  // a plain rmpipp_error
  spawn,
  slave_error,
  slave_died,
  deadlock,
  mismatch,
  timeout,
  interrupted
};
constexpr FaultKind last_of(FaultKind /*unused*/) { return FaultKind::interrupted; }

// A row of mpi_status().
struct StatusRow {
  Rank rank = 0;
  std::string host;
  std::int32_t pid = 0;
  Activity activity = Activity::running;
  std::string call;
  std::string waiting_for;  // "1-4,7"; empty if it does not wait
  Seconds seconds = 0;
  double cpu = -1;
  std::uint64_t rss = 0;
  std::uint32_t restarts = 0;
  Count element = 0;
  RMPIPP_FIELDS(rank, host, pid, activity, call, waiting_for, seconds, cpu, rss, restarts, element)
};

// R prints the headline, then the caller's own line of code, the details, and the report's path.
struct Fault {
  FaultKind kind = FaultKind::usage;
  std::string
      headline;  // "mpi.bcast() can never finish: slaves 1-4 are idle and will not call it."
  std::vector<std::string> details;  // one line each, not indented
  RankSet ranks;                     // at fault
  std::vector<StatusRow> status;     // slaves only if there is a master
  std::string log;
  std::vector<Death> deaths;
  std::string path;  // to the part of an object about which ranks disagree
  RMPIPP_FIELDS(kind, headline, details, ranks, status, log, deaths, path)
};

inline Fault make_fault(FaultKind kind, std::string headline, std::vector<Rank> ranks = {}) {
  Fault fault;
  fault.kind = kind;
  fault.headline = std::move(headline);
  fault.ranks = RankSet(std::move(ranks));
  return fault;
}

}  // namespace rmpipp
