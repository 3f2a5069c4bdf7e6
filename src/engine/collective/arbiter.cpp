#include "engine/collective/arbiter.h"

#include "diagnose/explain.h"

namespace rmpipp {
namespace {

// Beyond so many members, only the report and the rank that has written it have the state of all.
constexpr Rank kMostToldInFull = 128;

}  // namespace

bool Arbiter::finds_mismatch(const Arrive& all) {
  if (all.dissents.empty() && all.fingerprint.counts.empty()) return false;
  std::vector<const Fingerprint*> prints(group_.size, &all.fingerprint);
  for (const Dissent& dissent : all.dissents) {
    for (const Rank rank : dissent.ranks) prints.at(rank - group_.first) = &dissent.fingerprint;
  }
  std::optional<Mismatch> found = find_mismatch(prints, group_);
  if (!found) return false;
  if (services_.job.rank == group_.first) {
    mismatch_ = std::move(found);
    survey_ = services_.survey.request(Detail::full);
  }
  return true;
}

std::optional<Setback> Arbiter::take_mismatch() {
  if (!mismatch_ || !services_.survey.has_finished(survey_)) return std::nullopt;
  const Snapshot& snapshot = services_.survey.snapshot();
  Fault fault = explain_mismatch(snapshot, *std::exchange(mismatch_, std::nullopt));
  services_.detector.file_report(fault, "mismatch", snapshot);
  return Setback{std::move(fault), Affected::present, {}};
}

// The deaths that the master has not been told of concern every call.
Setback Arbiter::bereavement() const {
  return {fault_of_deaths(services_.deaths.among(group_, 0, {})), Affected::bereaved, {}};
}

void Arbiter::announce(std::uint64_t round, const Setback& setback) const {
  std::vector<Rank> others;
  for (Rank rank = group_.first; group_.contains(rank); ++rank) {
    if (rank != services_.job.rank) others.push_back(rank);
  }
  Fail fail{comm_, round, setback};
  if (group_.size > kMostToldInFull) fail.setback.fault.status.clear();
  services_.wire.multicast(others, std::move(fail), {}, Fanout::flat);
}

}  // namespace rmpipp
