// The one loop in which an engine waits.
#include <sched.h>

#include <utility>

#include "engine/engine.h"
#include "engine/watchdog.h"
#include "watch/explain.h"
#include "watch/report.h"
#include "watch/verdict.h"

namespace rmpipp {
namespace {

// Ranks often outnumber cores, so even a spinning rank soon lets the others run.
constexpr Seconds kSpinWithoutYield = 3e-6;
constexpr Seconds kLingering = 0.25;

class Installed {
 public:
  Installed(Context& context, CurrentWait& wait)
      : context_(context), outer_(std::exchange(context.wait, &wait)) {
    watchdog::note_waiting(true);
  }
  Installed(const Installed&) = delete;
  Installed& operator=(const Installed&) = delete;
  ~Installed() {
    context_.wait = outer_;
    watchdog::note_waiting(outer_ != nullptr);
  }

 private:
  Context& context_;
  CurrentWait* outer_;
};

Wait transfer_to(const std::vector<Rank>& ranks) {
  Wait wait;
  wait.kind = WaitKind::transfer;
  for (const Rank rank : ranks) wait.needs.push_back({rank, kAnyTag, {}, {}});
  return wait;
}

}  // namespace

void Engine::begin_vigil(bool resume) {
  const Seconds before = context_.clock.now();
  const Seconds now = context_.clock.tick();
  // A caller that polls only to redraw a progress bar is still in the same wait.
  if (resume && now - before < 0.1) return;
  const Limits& limits = context_.limits;
  context_.vigil = {WaitId{static_cast<std::uint64_t>(context_.vigil.id) + 1}, now,
                    now + limits.report_after, now + limits.timeout};
}

const Snapshot& Engine::survey_now(Job& job, Detail detail) {
  const std::uint64_t number = job.survey().request(detail);
  await(job, [&] { return job.survey().has_finished(number); }, {}, {Activity::running, false});
  return job.survey().snapshot();
}

Fault Engine::interruption(Job& job) {
  Fault fault = make_fault(FaultKind::interrupted, context_.call + "() was interrupted.");
  if (job.is_slave() || job.size() == 1) return fault;
  RankState own = job.own_state(false);
  Snapshot snapshot = survey_now(job, Detail::full);
  own.where = snapshot.ranks[job.rank()].where;
  snapshot.ranks[job.rank()] = std::move(own);
  fault.details = {summarize(snapshot, find_culprits(snapshot, job.rank()))};
  return fault;
}

void Engine::check_wait(Job& job, CurrentWait& wait, const WaitRules& rules) {
  for (const auto& each : jobs_) each->tend();
  if (wait.doom) {
    if (context_.clock.now() < wait.doom->due) return;
    home().inbox().forget_error();
    job.revive(wait.doom->raised.fault.deaths);
    throw std::move(wait.doom->raised);
  }
  if (rules.interruptible) {
    if (const auto& stop = home().inbox().stop()) throw Raised{stop->fault, {}};
    if (context_.host->interrupted()) throw Raised{interruption(job), {}};
  }
  if (rules.activity != Activity::waiting) return;
  if (job.is_shadow() && job.is_broken) {
    throw Raised{explain_deaths(context_.call, job.deaths().among({0, job.size()}, 0, {})), {}};
  }
  job.judge().watch();
}

bool Engine::await(Job& job, const std::function<bool()>& done,
                   const std::function<Wait()>& describe, WaitRules rules) {
  CurrentWait wait{&job, rules.activity, describe, {}};
  const Installed installed(context_, wait);
  Seconds now = context_.clock.tick();
  const Seconds give_up = now + rules.patience;
  Seconds moved_at = now;
  for (;;) {
    const bool moved = progress();
    if (!wait.doom && done()) return true;
    const Seconds step = context_.clock.tick() - now;
    now = context_.clock.now();
    if (moved) moved_at = now;
    if (!moved) waited_ += step;
    check_wait(job, wait, rules);
    if (now >= give_up && !wait.doom) return false;
    if (const Seconds pause = backoff(now - moved_at); pause > 0) {
      context_.host->sleep(std::min(pause, std::max(give_up - now, 1e-4)));
    } else if (now - moved_at > kSpinWithoutYield) {
      sched_yield();
    } else {
      continue;
    }
    // A pause is waiting, even if data moves right after it.
    waited_ += context_.clock.tick() - now;
    now = context_.clock.now();
  }
}

void Engine::deliver(Job& job, Serial mark) {
  Wire& wire = job.wire();
  const SerialRange sent = wire.since(mark);
  if (wire.undelivered(sent).empty()) return;
  await(
      job, [&] { return wire.undelivered(sent).empty(); },
      [&] { return transfer_to(wire.undelivered(sent)); });
}

void Engine::linger(Job& job, Serial mark) {
  await(job, [&] { return job.wire().undelivered(job.wire().since(mark)).empty(); }, {},
        {Activity::running, false, kLingering});
}

}  // namespace rmpipp
