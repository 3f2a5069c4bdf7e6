// Why slaves have not started.
#include <algorithm>
#include <map>

#include "diagnose/explain.h"
#include "diagnose/wording.h"

namespace rmpipp {

Fault explain_failed_start(const std::vector<Death>& failures) {
  std::vector<Rank> ranks;
  ranks.reserve(failures.size());
  for (const Death& failure : failures) ranks.push_back(failure.rank);
  std::sort(ranks.begin(), ranks.end());
  const Death& first = failures.front();
  Fault fault = make_fault(FaultKind::spawn,
                           std::string("R could not start on slave") +
                               (ranks.size() > 1 ? "s " : " ") + RankSet(ranks).text() + ".",
                           ranks);
  fault.details = {"On " + first.host + " it ended with " +
                   (first.signal != 0 ? "signal " + std::to_string(first.signal)
                                      : "status " + std::to_string(first.exit_status)) +
                   (first.log_tail.empty() ? ", and printed nothing." : ", and printed:")};
  for (const std::string& line : first.log_tail) fault.details.push_back("  " + line);
  fault.details.emplace_back("Every host needs the same R and rmpipp: mpi_doctor() checks that.");
  return fault;
}

Fault explain_slow_start(const Snapshot& snapshot, const std::vector<Rank>& late, Seconds limit) {
  Fault fault =
      make_fault(FaultKind::spawn,
                 "The spawn has made no progress for " + format_seconds(limit) +
                     " while waiting for R to start on slaves " + RankSet(late).text() + ".",
                 late);
  std::map<std::string, std::vector<Rank>> by_host;
  for (const Rank rank : late) by_host[snapshot.ranks[rank].host].push_back(rank);
  for (const auto& [host, ranks] : by_host) {
    const RankState& first = snapshot.ranks[ranks.front()];
    fault.details.push_back(host + " (slaves " + RankSet(ranks).text() + "): " +
                            (!first.answered          ? "no answer"
                             : first.log_tail.empty() ? "R runs, and has printed nothing"
                                                      : "R last printed " + first.log_tail.back()));
  }
  fault.details.emplace_back("For a slow file system, raise options(rmpipp.spawn_timeout).");
  return fault;
}

}  // namespace rmpipp
