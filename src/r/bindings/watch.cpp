// Runs the detector's pure functions on made-up states, for tests and benchmarks.
#include <Rcpp/Lightest>
#include <chrono>
#include <string>
#include <vector>

#include "diagnose/explain.h"
#include "diagnose/report.h"
#include "diagnose/waits.h"
#include "r/session/fault_value.h"
#include "r/session/session.h"
#include "r/session/state_from_r.h"

namespace rmpipp {
namespace {

Snapshot snapshot_from(const Rcpp::List& job) {
  return {FromR::get<bool>(job["has_master"]), FromR::get<std::vector<RankState>>(job["ranks"])};
}

std::optional<Fault> explain_collective(const Snapshot& snapshot) {
  std::vector<const Fingerprint*> fingerprints;
  for (const RankState& state : snapshot.ranks) fingerprints.push_back(&state.wait.fingerprint);
  const auto mismatch = find_mismatch(fingerprints, {0, static_cast<Rank>(fingerprints.size())});
  if (!mismatch) return std::nullopt;
  return explain_mismatch(snapshot, *mismatch);
}

std::optional<Fault> explain(const Snapshot& snapshot, const std::string& verdict, Rank rank,
                             Seconds limit) {
  if (verdict == "stuck") return explain_stuck(snapshot, find_stuck(snapshot), rank);
  if (verdict == "shared") {
    const std::vector<Rank> stuck = find_stuck(snapshot);
    Waits waits(snapshot);
    return share_fault(explain_stuck(snapshot, stuck, 0), snapshot, waits, stuck, 0, rank);
  }
  if (verdict == "mismatch") return explain_collective(snapshot);
  if (verdict == "timeout") return explain_timeout(snapshot, rank, limit);
  if (verdict == "slow") return explain_slow(snapshot, rank);
  if (verdict == "silent") {
    return explain_silence(snapshot, rank, find_culprits(snapshot, rank), limit);
  }
  throw Error("\"" + verdict + "\" is not a verdict.");
}

// Every rank has talked with rank 0 and with its neighbours, and all are stuck.
Snapshot stuck_job(Rank size, const std::string& shape) {
  Snapshot snapshot{false, std::vector<RankState>(size)};
  const Group all{0, size};
  for (Rank rank = 0; rank < size; ++rank) {
    RankState& state = snapshot.ranks[rank];
    state.rank = rank;
    state.answered = true;
    state.activity = Activity::waiting;
    state.call = "mpi.recv";
    const RankSet peers(std::vector<Group>{{0, rank == 0 ? size : 1}, {std::max(rank - 1, 0), 3}});
    for (const Rank peer : peers.list()) {
      const bool talked = rank == 0 || peer == 0 || std::abs(peer - rank) == 1;
      if (talked && peer != rank && peer < size) state.channels.push_back({peer, 3, 3});
    }
    state.wait.kind = WaitKind::messages;
    state.wait.group = all;
    state.wait.needs = {{shape == "any source" ? kAnySource : (rank + 1) % size, 1, {}, all}};
    if (shape == "collective" && rank != size - 1) {
      state.call = "mpi.barrier";
      state.wait.kind = WaitKind::collective;
      state.wait.needs.clear();
    }
  }
  return snapshot;
}

}  // namespace
}  // namespace rmpipp

// `job` is list(has_master, ranks), with a state for each rank.
// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_find_stuck(Rcpp::List job) {
  using namespace rmpipp;
  return session::guarded([&] { return find_stuck(snapshot_from(job)); });
}

// The fault that `rank` would get, its report saved in `directory`, and the report's text for
// standard error if that failed. Null if the ranks agree and `verdict` is "mismatch".
// [[Rcpp::export(rng = false)]]
SEXP cpp_explain(Rcpp::List job, std::string verdict, int rank, double limit,
                 std::string directory) {
  using namespace rmpipp;
  return session::guarded([&]() -> SEXP {
    const Snapshot snapshot = snapshot_from(job);
    std::optional<Fault> fault = explain(snapshot, verdict, rank, limit);
    if (!fault) return R_NilValue;
    const Occasion occasion = verdict == "slow" ? Occasion::slow : Occasion::hang;
    const SavedReport saved = save_report(
        {occasion, verdict, fault->headline, fault->details, fault->ranks, snapshot, 0}, directory);
    fault->status = status_rows(snapshot);
    fault->log = saved.path;
    const Rcpp::RObject value(fault_to_r(*fault));
    return Rcpp::List::create(Rcpp::Named("fault") = value, Rcpp::Named("unsaved") = saved.unsaved);
  });
}

// Judges and explains a deadlock of `ranks` ranks in a "ring", on "any source" or in a
// "collective". Gives the seconds that this took, and the number of ranks found stuck.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_time_verdict(int ranks, std::string shape) {
  using namespace rmpipp;
  return session::guarded([&] {
    if (ranks < 2 || (shape != "ring" && shape != "any source" && shape != "collective")) {
      throw Error("Give 2 or more ranks, and \"ring\", \"any source\" or \"collective\".");
    }
    const Snapshot snapshot = stuck_job(ranks, shape);
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Rank> stuck = find_stuck(snapshot);
    const Fault fault = explain_stuck(snapshot, stuck, 0);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    return Rcpp::List::create(Rcpp::Named("seconds") = took.count(),
                              Rcpp::Named("stuck") = static_cast<int>(stuck.size()),
                              Rcpp::Named("headline") = fault.headline);
  });
}
