#include "engine/detector/detector.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "diagnose/explain.h"
#include "diagnose/report.h"
#include "diagnose/verdict.h"
#include "diagnose/waits.h"
#include "diagnose/wording.h"
#include "engine/core/watchdog.h"

namespace rmpipp {
namespace {

constexpr Seconds kFirstLook = 0.25;
constexpr Seconds kBetweenLooks = 0.4;
// A rank leaves the judging to a lower one that has asked it this lately.
constexpr Seconds kLease = 0.9;
constexpr Seconds kLongestBetweenDetails = 60;
// Slaves time out a little later, so that the master's account is the one that the user sees.
constexpr Seconds kSlavesSlack = 0.75;
// A slave's first stack can be late, since it parses the script for it.
constexpr Seconds kPatienceForStacks = 1;
constexpr Seconds kConfirmPatience = 0.5;
constexpr std::size_t kMostExplainedSingly = 128;

const char* verdict_name(FaultKind kind) {
  if (kind == FaultKind::slave_error) return "slave error";
  return kind == FaultKind::slave_died ? "slave died" : "deadlock";
}

// A shadow does not see the messages themselves, so it speaks only once a rank has left.
std::vector<Rank> find_condemnable(const Membership& job, const Snapshot& snapshot) {
  const auto has_left = [](const RankState& state) { return state.activity == Activity::finished; };
  if (job.is_shadow && std::none_of(snapshot.ranks.begin(), snapshot.ranks.end(), has_left))
    return {};
  return find_stuck(snapshot);
}

}  // namespace

// Lower ranks act earlier, so that the others hear of them before their own turn comes.
Seconds Detector::stagger() const {
  return job_.rank == 0 ? 0 : 0.2 + 0.4 * std::log2(job_.rank) / std::log2(job_.size());
}

bool Detector::needs_master() const {
  const Wait wait = call_.wait->describe();
  if (wait.kind == WaitKind::collective) return wait.group.contains(0);
  const auto is_masters = [](const Need& need) {
    return need.from == 0 || (need.from == kAnySource && need.group.contains(0));
  };
  return !wait.needs.empty() && std::all_of(wait.needs.begin(), wait.needs.end(), is_masters);
}

bool Detector::waits_on_busy_master(const Snapshot& snapshot) const {
  if (!job_.is_slave()) return false;
  const std::vector<Rank> culprits = find_culprits(snapshot, job_.rank);
  return !culprits.empty() && culprits.front() == 0;
}

bool Detector::is_my_turn(Seconds now) const {
  return now - call_.clock.since >= kFirstLook + stagger() &&
         now - survey_.superior_judged_at() >= kLease;
}

Seconds Detector::deadline() const {
  return call_.clock.deadline + (job_.is_slave() ? kSlavesSlack : stagger());
}

void Detector::begin_survey(bool detailed) {
  detailed_ = detailed;
  awaited_ = survey_.request(detailed ? Detail::full : Detail::brief, true);
}

void Detector::watch() {
  const WaitClock& clock = call_.clock;
  const Seconds now = context_.clock.now();
  if (wait_ != clock.id) {
    wait_ = clock.id;
    awaited_ = 0;
    next_survey_ = clock.since + kFirstLook;
    next_detail_ = clock.since + 1;
    // A job whose waits are all short needs a last known state too.
    if (job_.rank == 0 && context_.tuning.has_detector && watchdog::wants_fresh_state()) {
      survey_.request(Detail::brief);
    }
  }
  if (awaited_ != 0) {
    if (!survey_.has_finished(awaited_)) return;
    awaited_ = 0;
    next_survey_ = now + kBetweenLooks;
    return consider(survey_.snapshot());
  }
  if (now >= clock.deadline && now >= deadline()) return begin_survey(true);
  if (now < next_survey_ || !context_.tuning.has_detector) return;
  if (!job_.has_master && !is_my_turn(now) && now >= clock.next_report + kLease + stagger()) {
    // The rank that judges may have only short waits of its own, and so write no slow report.
    const Seconds waited = now - clock.since;
    if (report_age(Occasion::slow, context_.host->report_directory()) > waited / 2) {
      return begin_survey(true);
    }
    call_.clock.next_report = now + waited + call_.limits.report_after;
  }
  if (!is_my_turn(now) || (job_.is_slave() && needs_master())) {
    next_survey_ = now + 0.05;
    return;
  }
  // Stacks are sampled ever more rarely, to have a recent one if the scheduler ends the job.
  const bool samples = now >= next_detail_ && !job_.is_slave();
  if (samples) next_detail_ = now + std::min(now - clock.since, kLongestBetweenDetails);
  begin_survey(samples || (now >= clock.next_report && !job_.is_slave()));
}

std::vector<Rank> Detector::find_silent(const Snapshot& snapshot) const {
  const auto is_silent = [&](const RankState& state) {
    return (state.activity == Activity::stopped || state.activity == Activity::unreachable) &&
           state.seconds >= call_.limits.silence + (job_.is_slave() ? kSlavesSlack : 0);
  };
  std::vector<Rank> silent;
  if (std::none_of(snapshot.ranks.begin(), snapshot.ranks.end(), is_silent)) return silent;
  for (const Rank rank : find_culprits(snapshot, job_.rank)) {
    if (is_silent(snapshot.ranks[rank])) silent.push_back(rank);
  }
  return silent;
}

void Detector::consider(const Snapshot& snapshot) {
  const Seconds now = context_.clock.now();
  const std::vector<Rank> stuck = find_condemnable(job_, snapshot);
  const std::vector<Rank> silent = find_silent(snapshot);
  const bool is_overdue = now >= deadline();
  if (is_overdue && stuck.empty() && waits_on_busy_master(snapshot)) {
    call_.clock.deadline = now + call_.limits.timeout;
    return;
  }
  if (!detailed_) {
    if (!stuck.empty() || !silent.empty() || is_overdue) begin_survey(true);
    return;
  }
  const auto lacks_stack = [&](Rank rank) {
    return is_waiting(snapshot.ranks[rank]) && snapshot.ranks[rank].where.stack.empty();
  };
  if (!is_overdue && now - call_.clock.since < kPatienceForStacks &&
      std::any_of(stuck.begin(), stuck.end(), lacks_stack)) {
    return;
  }
  if (!stuck.empty()) return condemn(snapshot, stuck);
  if (!silent.empty() || is_overdue) {
    Fault fault = silent.empty()
                      ? explain_timeout(snapshot, job_.rank, call_.limits.timeout)
                      : explain_silence(snapshot, job_.rank, silent, call_.limits.silence);
    file_report(fault, silent.empty() ? "timeout" : "silent", snapshot);
    throw Raised{std::move(fault)};
  }
  if (now >= call_.clock.next_report && !job_.is_slave()) report_slow(snapshot);
}

void Detector::report_slow(const Snapshot& snapshot) {
  const Seconds waited = context_.clock.now() - call_.clock.since;
  call_.clock.next_report = context_.clock.now() + waited + call_.limits.report_after;
  const Fault slow = explain_slow(snapshot, job_.rank);
  const SavedReport saved =
      save_report({Occasion::slow, "slow", slow.headline, slow.details, slow.ranks, snapshot, 0},
                  context_.host->report_directory());
  context_.host->say(saved.path.empty() ? saved.unsaved
                                        : "rmpipp: " + slow.headline +
                                              " State of all ranks: " + saved.path + "\n");
}

void Detector::file_report(Fault& fault, const std::string& verdict, const Snapshot& snapshot) {
  Host& host = *context_.host;
  const SavedReport saved = save_report(
      {Occasion::hang, verdict, fault.headline, fault.details, fault.ranks, snapshot, 0},
      host.report_directory());
  if (saved.path.empty()) host.say(saved.unsaved);
  fault.log = saved.path;
  fault.status = status_rows(snapshot);
}

void Detector::condemn(const Snapshot& snapshot, const std::vector<Rank>& stuck) {
  std::vector<Rank> waiting;
  std::copy_if(stuck.begin(), stuck.end(), std::back_inserter(waiting),
               [&](Rank rank) { return is_waiting(snapshot.ranks[rank]); });
  // An error in a worker would end the job before its parent could handle its own.
  if (job_.is_shadow && waiting.front() == 0) waiting = {0};
  const bool is_mine = std::binary_search(waiting.begin(), waiting.end(), job_.rank);
  const Rank first = is_mine ? job_.rank : waiting.front();
  Fault filed = explain_stuck(snapshot, stuck, first);
  file_report(filed, verdict_name(filed.kind), snapshot);
  const std::vector<StatusRow> status = std::exchange(filed.status, {});
  std::vector<Voided> voided;
  for (const Rank rank : waiting) {
    const Wait& wait = snapshot.ranks[rank].wait;
    const auto is_its = [&wait](const Voided& known) { return known.comm == wait.comm; };
    if (wait.kind == WaitKind::collective && std::none_of(voided.begin(), voided.end(), is_its)) {
      voided.push_back({wait.comm, round_of(snapshot.ranks[rank], wait.comm)});
    }
  }
  Waits waits(snapshot);
  for (const Rank rank : waiting) {
    const bool is_single = waiting.size() <= kMostExplainedSingly || rank == first || rank == 0;
    Fault fault = is_single ? explain_stuck(snapshot, stuck, rank)
                            : share_fault(filed, snapshot, waits, stuck, first, rank);
    fault.log = filed.log;
    if (is_single) fault.status = status;
    wire_.send(rank, Condemn{snapshot.ranks[rank].wait.id, std::move(fault), stuck, voided});
  }
  const std::size_t count = waiting.size();
  sentencing_ = {std::move(waiting), count, context_.clock.now() + kConfirmPatience};
}

bool Detector::accept(const Delivery& delivery) {
  CurrentWait* wait = call_.wait;
  if (const auto* condemn = std::get_if<Condemn>(&delivery.message)) {
    wire_.send(delivery.from, Condemned{});
    if (wait == nullptr || wait->verdict || call_.clock.id != condemn->wait) return false;
    wait->verdict = {{condemn->fault, condemn->stuck, condemn->stuck.front() == 0},
                     context_.clock.now() + 2 * kConfirmPatience};
    return true;
  }
  if (is_one_of<Condemned>(delivery.message)) {
    if (sentencing_ && sentencing_->unconfirmed > 0) --sentencing_->unconfirmed;
  } else if (wait != nullptr && wait->verdict) {
    wait->verdict->due = 0;
  }
  return false;
}

void Detector::tend() {
  if (!sentencing_) return;
  if (sentencing_->unconfirmed > 0 && context_.clock.now() < sentencing_->due) return;
  for (const Rank rank : sentencing_->condemned) wire_.send(rank, Sentence{});
  sentencing_.reset();
}

}  // namespace rmpipp
