// Verdicts in the user's terms. Each function fills a fault but for its `status` and `log`.
#pragma once

#include <string>
#include <vector>

#include "diagnose/verdict.h"
#include "diagnose/waits.h"
#include "protocol/fault.h"

namespace rmpipp {

// Why the wait of `rank`, one of `stuck`, cannot end: a deadlock, or else the slave's error or
// death that it comes from.
Fault explain_stuck(const Snapshot& snapshot, const std::vector<Rank>& stuck, Rank rank);

// The fault of `explained`, for one more rank of a stuck set that is too large to explain it anew
// to each, which takes quadratic time.
Fault share_fault(Fault fault, const Snapshot& snapshot, Waits& waits, const RankSet& stuck,
                  Rank explained, Rank rank);

// The same text for every rank.
Fault explain_mismatch(const Snapshot& snapshot, const Mismatch& mismatch);

Fault explain_timeout(const Snapshot& snapshot, Rank rank, Seconds limit);

// A fault for each of `ranks`, which have exceeded their timeouts and are too many to explain one
// by one. All name the same culprits.
std::vector<Fault> share_timeout(const Snapshot& snapshot, const std::vector<Rank>& ranks);

// The headline, details and culprits of a slow report. It is not meant to be raised.
Fault explain_slow(const Snapshot& snapshot, Rank rank);

// `silent` are stopped or unreachable for `limit` seconds, and hold up `rank`.
Fault explain_silence(const Snapshot& snapshot, Rank rank, const std::vector<Rank>& silent,
                      Seconds limit);

// "Slave 2 on node07 (pid 9113) was killed by SIGKILL in fit(x)."
std::string account_of(const Death& death);

// `call` is the function that needed them, such as "mpi.reduce", or empty.
Fault explain_deaths(const std::string& call, const std::vector<Death>& deaths);

Fault explain_failed_start(const std::vector<Death>& failures);
// The R of the slaves `late` has not started, and no other has for `limit`.
Fault explain_slow_start(const Snapshot& snapshot, const std::vector<Rank>& late, Seconds limit);

// Without the master, if there is one.
std::vector<StatusRow> status_rows(const Snapshot& snapshot);

}  // namespace rmpipp
