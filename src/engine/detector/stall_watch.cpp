#include "engine/detector/stall_watch.h"

#include <algorithm>

#include "diagnose/verdict.h"
#include "diagnose/waits.h"
#include "engine/detector/turns.h"

namespace rmpipp {
namespace {

// Scripts that send all before they receive wait this long each time that the budget gives way.
constexpr Seconds kFirstStallLook = 1e-3;
constexpr Seconds kLongestBetweenStallLooks = 0.5;
// Polls that have gone on for this long count as a wait.
constexpr Seconds kShortestPolling = 0.25;
constexpr Seconds kPollsValidFor = 1;
constexpr Seconds kLongestUnserved = 60;
// The turns of a large job's ranks are spread over a few times the length of a survey.
constexpr Seconds kSpreadPerRank = 1e-4;

}  // namespace

const Wait* StallWatch::polled() const {
  if (!context_.polling) return nullptr;
  const auto& [since, last, wanted] = *context_.polling;
  const auto wait = wanted.find(&job_);
  const bool keeps_on = last - since >= kShortestPolling &&
                        context_.clock.now() - last <= std::max(kPollsValidFor, last - since);
  return keeps_on && wait != wanted.end() ? &wait->second : nullptr;
}

std::vector<Death> StallWatch::deaths_behind_polls() const {
  if (!context_.polling || hopeless_polls_ != context_.polling->since) return {};
  return deaths_.among({0, job_.size()}, job_.rank, CommandId{UINT64_MAX});
}

// A loop that polls may do other things too, so no survey shows it stuck. What it polls for may lie
// behind a message that is held back, unless it is working through those.
void StallWatch::note_poll(const Wait& wanted) {
  if (!budget_.holds_back() || wanted.kind != WaitKind::messages) return;
  const Seconds now = context_.clock.now();
  const std::vector<Rank> held_back = budget_.held_back();
  for (const Rank rank : held_back) {
    if (senders_[rank].received_at >= unserved_since_) unserved_since_ = now;
  }
  std::vector<Rank> due;
  for (const Rank rank : held_back) {
    Seconds& since = senders_[rank].polled_since;
    since = std::min(since, now);
    const bool is_named = std::any_of(wanted.needs.begin(), wanted.needs.end(),
                                      [rank](const Need& need) { return need.from == rank; });
    if (now - since >= kLongestUnserved ||
        (is_named && now - std::max(since, unserved_since_) >= kShortestPolling)) {
      since = kForever;
      due.push_back(rank);
    }
  }
  if (!due.empty()) budget_.give_way(due);
}

void StallWatch::tend() {
  const CurrentWait* wait = context_.call.wait;
  const bool has_reason =
      budget_.holds_back() || (job_.rank == 0 && !deaths_.pending().empty() && polled() != nullptr);
  if (!has_reason ||
      (polled() == nullptr && (wait == nullptr || wait->activity == Activity::running ||
                               loop_.quiet() < kFirstStallLook))) {
    stalled_since_.reset();
    awaited_ = 0;
    return;
  }
  const Seconds now = context_.clock.now();
  if (!stalled_since_) stalled_since_ = next_look_ = now;
  if (awaited_ == 0 && now >= turn(*stalled_since_)) {
    awaited_ = survey_.request(Detail::brief, Errand::stall);
  }
  if (awaited_ == 0 || !survey_.has_finished(awaited_)) return;
  awaited_ = 0;
  next_look_ = now + std::clamp(now - *stalled_since_, kFirstStallLook, kLongestBetweenStallLooks);
  consider(survey_.snapshot());
}

// In a large job, one rank looks for all.
Seconds StallWatch::turn(Seconds stalled_since) const {
  if (job_.rank == 0 || !is_large(context_, job_)) return next_look_;
  const Seconds spread = kSpreadPerRank * job_.size();
  const Seconds asked_at = survey_.respondent().asked_at(Errand::stall);
  const Seconds pause =
      std::max(spread / 4, std::min(asked_at - stalled_since, kLongestBetweenStallLooks));
  return std::max(next_look_, asked_at + pause) + spread * lateness_of(job_.rank, job_.size());
}

void StallWatch::give_way(const RankSet& senders) {
  stalled_since_.reset();
  awaited_ = 0;
  budget_.give_way(senders.list());
}

void StallWatch::accept(const GiveWay& advice) {
  // It is out of date if anything has moved since the survey.
  if (stalled_since_ && *stalled_since_ <= survey_.respondent().asked_at(Errand::stall)) {
    give_way(advice.senders);
  }
}

void StallWatch::advise_others(const Snapshot& snapshot, const RankSet& stuck) {
  Waits waits(snapshot);
  for (const Rank rank : stuck.list()) {
    const RankSet senders = snapshot.ranks[rank].held_back.among(stuck);
    if (rank == job_.rank || senders.empty()) continue;
    const RankSet awaited = senders.among(waits.targets(rank));
    wire_.send(rank, GiveWay{awaited.empty() ? senders : awaited});
  }
}

void StallWatch::consider(Snapshot snapshot) {
  assume_no_way_out(snapshot);
  const RankSet stuck(find_stuck(snapshot));
  if (is_large(context_, job_)) advise_others(snapshot, stuck);
  if (!stuck.contains(job_.rank)) return;
  const std::vector<Rank> causes =
      Waits(snapshot).reach({job_.rank}, [&stuck](Rank rank) { return stuck.contains(rank); });

  const RankSet held_back(budget_.held_back());
  // Those that this rank hangs on come first, since the others may then be able to go on waiting.
  RankSet senders = held_back.among(RankSet(causes));
  if (senders.empty()) senders = held_back.among(stuck);
  if (!senders.empty()) return give_way(senders);
  const auto is_dead = [this](Rank rank) { return deaths_.is_pending(rank); };
  // A slave may only be looking for news between the steps of its work.
  if (job_.rank == 0 && polled() != nullptr && std::any_of(causes.begin(), causes.end(), is_dead)) {
    hopeless_polls_ = context_.polling->since;
  }
}

}  // namespace rmpipp
