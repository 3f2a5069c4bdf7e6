#include "engine/detector/detector.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "diagnose/explain.h"
#include "diagnose/report.h"
#include "diagnose/verdict.h"
#include "diagnose/waits.h"
#include "diagnose/wording.h"
#include "engine/core/watchdog.h"
#include "engine/detector/turns.h"

namespace rmpipp {
namespace {

constexpr Seconds kBetweenLooks = 0.05;
constexpr Seconds kShortestPause = 0.4;
constexpr Seconds kLongestPause = 10;
// Only a survey can find that a rank is out of reach, so the pause adds to the limit on silence.
constexpr double kPausesInSilence = 8;
// A lease outlasts the pause by this much.
constexpr Seconds kLeaseSlack = 0.3;
// Others wait this long for the rank that is first to write a report.
constexpr Seconds kPatienceForReport = 0.9;
constexpr Seconds kLongestBetweenDetails = 60;
// Slaves time out a little later, so that the master's account is the one that the user sees.
constexpr Seconds kSlavesSlack = 0.75;
// A slave's first stack can be late, since it parses the script for it.
constexpr Seconds kPatienceForStacks = 1;
constexpr Seconds kConfirmPatience = 0.5;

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

Seconds Detector::stagger() const {
  return job_.rank == 0 ? 0 : 0.2 + 0.4 * lateness_of(job_.rank, job_.size());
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

Seconds Detector::turn() const {
  return std::max(call_.clock.since + kTimeToSettle, survey_.respondent().led_until()) + stagger();
}

bool Detector::is_overdue() const {
  return wait_ == call_.clock.id &&
         context_.clock.now() >= call_.clock.deadline + (job_.is_slave() ? kSlavesSlack : 0);
}

Seconds Detector::deadline() const {
  const Seconds own = call_.clock.deadline + (job_.is_slave() ? kSlavesSlack : 0);
  if (job_.rank == 0 || !is_large(context_, job_)) return own + (job_.is_slave() ? 0 : stagger());
  return std::max(own, survey_.respondent().asked_at(Errand::timeout) + kPatienceForReport) +
         stagger();
}

void Detector::begin_survey(Detail detail, Errand errand) {
  detail_ = detail;
  errand_ = errand;
  began_at_ = context_.clock.now();
  const Seconds longest = std::min(kLongestPause, call_.limits.silence / kPausesInSilence);
  pause_ = std::max(kShortestPause, std::min((began_at_ - call_.clock.since) / 2, longest));
  awaited_ = survey_.request(detail, errand, is_judge_ ? took_ + pause_ + kLeaseSlack : 0);
}

void Detector::begin_wait() {
  stand_down();
  wait_ = call_.clock.id;
  awaited_ = 0;
  next_look_ = call_.clock.since + kTimeToSettle;
  next_detail_ = call_.clock.since + 1;
  // A job whose waits are all short needs a last known state too.
  if (job_.rank == 0 && context_.tuning.has_detector && watchdog::wants_fresh_state()) {
    survey_.request(Detail::brief);
  }
}

void Detector::watch() {
  WaitClock& clock = call_.clock;
  const Seconds now = context_.clock.now();
  if (wait_ != clock.id) begin_wait();
  if (job_.rank == 0 && watchdog::is_asked_for_stacks()) survey_.request(Detail::full);
  if (overdue_) {
    Overdue overdue = *std::exchange(overdue_, std::nullopt);
    if (overdue.wait == clock.id && overdue.fault) throw Raised{std::move(*overdue.fault)};
    if (overdue.wait == clock.id) clock.deadline = now + call_.limits.timeout;
  }
  if (awaited_ != 0) {
    if (!survey_.has_finished(awaited_)) return;
    awaited_ = 0;
    took_ = now - began_at_;
    next_look_ = now + kShortestPause;
    next_survey_ = now + pause_;
    // Of two ranks that have begun at once, only one goes on.
    if (errand_ == Errand::verdict && now < survey_.respondent().led_until()) return;
    return consider(survey_.snapshot());
  }
  if (now >= clock.deadline && now >= deadline())
    return begin_survey(Detail::full, Errand::timeout);
  if (now >= next_look_ && context_.tuning.has_detector) look(now);
}

void Detector::look(Seconds now) {
  WaitClock& clock = call_.clock;
  const Seconds waited = now - clock.since;
  if (now < turn()) {
    stand_down();
    if (job_.has_master || now < clock.next_report + kPatienceForReport + stagger()) return;
    // The rank that judges may have only short waits of its own, and so write no slow report.
    if (now - survey_.respondent().asked_at(Errand::slow_report) > waited / 2) {
      return begin_survey(Detail::full, Errand::slow_report);
    }
    clock.next_report = now + waited + call_.limits.report_after;
    return;
  }
  next_look_ = now + kBetweenLooks;
  if (job_.is_slave() && needs_master()) return stand_down();
  const bool reports = now >= clock.next_report && !job_.is_slave();
  if (is_judge_ && now < next_survey_ && !reports && !survey_.is_alarming()) return;
  is_judge_ = true;
  // Stacks are sampled ever more rarely, to have a recent one if the scheduler ends the job.
  const bool samples = now >= next_detail_ && !job_.is_slave();
  if (samples) next_detail_ = now + std::min(waited, kLongestBetweenDetails);
  begin_survey(samples || reports ? Detail::full : Detail::brief,
               reports ? Errand::slow_report : Errand::verdict);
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
  const bool is_overdue = errand_ == Errand::timeout;
  if (is_overdue && stuck.empty() && waits_on_busy_master(snapshot)) {
    settle_overdue(snapshot, nullptr);
    call_.clock.deadline = now + call_.limits.timeout;
    return;
  }
  if (detail_ == Detail::brief) {
    if (!stuck.empty() || !silent.empty()) begin_survey(Detail::full, Errand::verdict);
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
    if (is_overdue) settle_overdue(snapshot, &fault);
    throw Raised{std::move(fault)};
  }
  if (errand_ == Errand::slow_report) report_slow(snapshot);
}

// `own` is this rank's fault, if it has one and so has written a report.
void Detector::settle_overdue(const Snapshot& snapshot, const Fault* own) {
  if (!is_large(context_, job_)) return;
  const RankState& self = snapshot.ranks[job_.rank];
  const RankSet excused = job_.has_master ? find_held_by(snapshot, 0) : RankSet();
  std::vector<Rank> ranks;
  for (const RankState& state : snapshot.ranks) {
    if (!state.exceeded || !is_waiting(state) || state.rank == job_.rank || state.rank == 0)
      continue;
    if (excused.contains(state.rank)) {
      wire_.send(state.rank, Overdue{state.wait.id, {}});
    } else if (!waits_in_collective(self) || !attends(state, self.wait.comm)) {
      // This rank's own collective ends for all as it leaves.
      ranks.push_back(state.rank);
    }
  }
  if (ranks.empty()) return;
  const auto explain = [&snapshot](Rank rank) {
    return explain_timeout(snapshot, rank, snapshot.ranks[rank].exceeded.value_or(0));
  };
  Fault filed = own != nullptr ? *own : explain(ranks.front());
  if (own == nullptr) file_report(filed, "timeout", snapshot);
  const bool is_single = ranks.size() <= context_.tuning.most_served_singly;
  std::vector<Fault> shared = is_single ? std::vector<Fault>() : share_timeout(snapshot, ranks);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    Fault fault = is_single ? explain(ranks[i]) : std::move(shared[i]);
    fault.log = filed.log;
    if (is_single) fault.status = filed.status;
    wire_.send(ranks[i], Overdue{snapshot.ranks[ranks[i]].wait.id, std::move(fault)});
  }
}

void Detector::report_slow(const Snapshot& snapshot) {
  const Seconds waited = context_.clock.now() - call_.clock.since;
  call_.clock.next_report = context_.clock.now() + waited + call_.limits.report_after;
  const Fault slow = explain_slow(snapshot, job_.rank);
  const SavedReport saved = save_report(
      {Occasion::slow, "slow", slow.headline, slow.details, slow.ranks.list(), snapshot, 0},
      context_.host->report_directory());
  context_.host->say(saved.path.empty() ? saved.unsaved
                                        : "rmpipp: " + slow.headline +
                                              " State of all ranks: " + saved.path + "\n");
}

void Detector::file_report(Fault& fault, const std::string& verdict, const Snapshot& snapshot) {
  Host& host = *context_.host;
  const SavedReport saved = save_report(
      {Occasion::hang, verdict, fault.headline, fault.details, fault.ranks.list(), snapshot, 0},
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
  const RankSet all_stuck(stuck);
  for (const Rank rank : waiting) {
    const bool is_single =
        waiting.size() <= context_.tuning.most_served_singly || rank == first || rank == 0;
    Fault fault = is_single ? explain_stuck(snapshot, stuck, rank)
                            : share_fault(filed, snapshot, waits, all_stuck, first, rank);
    fault.log = filed.log;
    if (is_single) fault.status = status;
    wire_.send(rank, Condemn{snapshot.ranks[rank].wait.id, std::move(fault), all_stuck, voided});
  }
  const std::size_t count = waiting.size();
  sentencing_ = {std::move(waiting), count, context_.clock.now() + kConfirmPatience};
}

bool Detector::accept(const Delivery& delivery) {
  CurrentWait* wait = call_.wait;
  if (const auto* condemn = std::get_if<Condemn>(&delivery.message)) {
    wire_.send(delivery.from, Condemned{});
    if (wait == nullptr || wait->verdict || call_.clock.id != condemn->wait) return false;
    wait->verdict = {{condemn->fault, condemn->stuck.list(), condemn->stuck.contains(0)},
                     context_.clock.now() + 2 * kConfirmPatience};
    return true;
  }
  if (const auto* overdue = std::get_if<Overdue>(&delivery.message)) {
    overdue_ = *overdue;
  } else if (is_one_of<Condemned>(delivery.message)) {
    if (sentencing_ && sentencing_->unconfirmed > 0) --sentencing_->unconfirmed;
  } else if (wait != nullptr && wait->verdict) {
    wait->verdict->due = 0;
  }
  return false;
}

void Detector::tend() {
  if (wait_ != call_.clock.id) stand_down();
  if (!sentencing_) return;
  if (sentencing_->unconfirmed > 0 && context_.clock.now() < sentencing_->due) return;
  for (const Rank rank : sentencing_->condemned) wire_.send(rank, Sentence{});
  sentencing_.reset();
}

}  // namespace rmpipp
