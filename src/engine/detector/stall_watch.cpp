#include "engine/detector/stall_watch.h"

#include <algorithm>
#include <iterator>

#include "diagnose/verdict.h"
#include "diagnose/waits.h"

namespace rmpipp {
namespace {

// Scripts that send all before they receive wait this long each time that the budget gives way.
constexpr Seconds kFirstStallLook = 1e-3;
constexpr Seconds kLongestBetweenStallLooks = 0.5;
// Polls that have gone on for this long count as a wait.
constexpr Seconds kShortestPolling = 0.25;
constexpr Seconds kPollsValidFor = 1;
constexpr Seconds kLongestUnserved = 60;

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
  if (awaited_ == 0 && now >= next_look_) awaited_ = survey_.request(Detail::brief);
  if (awaited_ == 0 || !survey_.has_finished(awaited_)) return;
  awaited_ = 0;
  next_look_ = now + std::clamp(now - *stalled_since_, kFirstStallLook, kLongestBetweenStallLooks);
  consider(survey_.snapshot());
}

void StallWatch::consider(Snapshot snapshot) {
  assume_no_way_out(snapshot);
  const std::vector<Rank> stuck = find_stuck(snapshot);
  const auto is_stuck = [&](Rank rank) {
    return std::binary_search(stuck.begin(), stuck.end(), rank);
  };
  if (!is_stuck(job_.rank)) return;
  std::vector<Rank> causes = Waits(snapshot).reach(job_.rank, is_stuck);
  std::sort(causes.begin(), causes.end());

  const std::vector<Rank> held_back = budget_.held_back();
  const auto held_among = [&held_back](const std::vector<Rank>& ranks) {
    std::vector<Rank> both;
    std::set_intersection(held_back.begin(), held_back.end(), ranks.begin(), ranks.end(),
                          std::back_inserter(both));
    return both;
  };
  // Those that this rank hangs on come first, since the others may then be able to go on waiting.
  std::vector<Rank> senders = held_among(causes);
  if (senders.empty()) senders = held_among(stuck);
  if (!senders.empty()) {
    stalled_since_.reset();
    return budget_.give_way(senders);
  }
  const auto is_dead = [this](Rank rank) { return deaths_.is_pending(rank); };
  // A slave may only be looking for news between the steps of its work.
  if (job_.rank == 0 && polled() != nullptr && std::any_of(causes.begin(), causes.end(), is_dead)) {
    hopeless_polls_ = context_.polling->since;
  }
}

}  // namespace rmpipp
