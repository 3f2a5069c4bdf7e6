#include "engine/waiting/waiter.h"

#include <utility>

#include "diagnose/report.h"
#include "diagnose/verdict.h"

namespace rmpipp {
namespace {

// No limit matters to a wait that ends sooner.
constexpr Seconds kBriefWait = 5e-3;

}  // namespace

Wait transfer_with(const std::vector<Rank>& ranks) {
  Wait wait;
  wait.kind = WaitKind::transfer;
  for (const Rank rank : ranks) wait.needs.push_back(moving_with(rank));
  return wait;
}

const Snapshot& Waiter::survey_now(Detail detail) {
  const std::uint64_t number = survey_.request(detail);
  await([&] { return survey_.has_finished(number); }, {}, unwatched());
  return survey_.snapshot();
}

Fault Waiter::interruption() {
  Fault fault = make_fault(FaultKind::interrupted, context_.call.name + "() was interrupted.");
  if (job_.is_slave() || job_.size() == 1) return fault;
  RankState own = survey_.own_state();
  Snapshot snapshot = survey_now(Detail::full);
  own.where = snapshot.ranks[job_.rank].where;
  snapshot.ranks[job_.rank] = std::move(own);
  fault.details = {summarize(snapshot, find_culprits(snapshot, job_.rank))};
  return fault;
}

void Waiter::check(CurrentWait& wait, WaitRules rules) {
  if (wait.verdict) {
    if (context_.clock.now() < wait.verdict->due) return;
    throw std::move(wait.verdict->raised);
  }
  if (!rules.can_fail) return;
  if (Call& call = context_.call;
      call.has_old_limits && context_.clock.now() - call.clock.since > kBriefWait) {
    call.has_old_limits = false;
    call.limits = context_.host->current_limits().value_or(call.limits);
    call.set_deadlines();
  }
  if (rules.is_interruptible && context_.stop) throw Raised{context_.stop->fault};
  if (rules.is_interruptible && context_.host->interrupted()) throw Raised{interruption()};
  if (rules.activity == Activity::waiting) detector_.watch();
}

bool Waiter::await(const Condition& done, const Description& describe, WaitRules rules) {
  CurrentWait wait{job_, rules.activity, describe, {}};
  const auto check_wait = [this, &wait, &rules] { check(wait, rules); };
  const bool may_judge = rules.can_fail && rules.activity == Activity::waiting;
  try {
    // A caller whose patience has run out comes back to the same wait.
    if (!loop_.run(wait, done, std::cref(check_wait), rules.patience)) return false;
  } catch (const Raised&) {
    if (may_judge) detector_.stand_down();
    throw;
  }
  if (may_judge) detector_.stand_down();
  return true;
}

void Waiter::note_poll(Wait wanted) {
  const Seconds now = context_.clock.now();
  if (!context_.polling) context_.polling = {now, now, {}};
  context_.polling->last = now;
  stall_watch_.note_poll(wanted);
  context_.polling->wanted[&job_] = std::move(wanted);
}

void Waiter::forget_poll() {
  if (context_.polling) context_.polling->wanted.erase(&job_);
}

bool Waiter::deliver(SerialRange range, WaitRules rules) {
  const auto is_delivered = [&] { return wire_.undelivered(range).empty(); };
  return is_delivered() ||
         await(
             is_delivered, [&] { return transfer_with(wire_.undelivered(range)); }, rules);
}

void Waiter::linger(Serial mark) {
  constexpr Seconds kLingering = 0.25;
  await([&] { return wire_.undelivered(wire_.since(mark)).empty(); }, {}, unwatched(kLingering));
}

}  // namespace rmpipp
