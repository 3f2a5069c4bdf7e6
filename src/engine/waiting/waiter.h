// A request's waits in one job, and the faults that can end them.
#pragma once

#include "engine/detector/detector.h"
#include "engine/detector/stall_watch.h"

namespace rmpipp {

struct WaitRules {
  Activity activity = Activity::waiting;
  // Only such a wait raises: an interrupt or, if it is `waiting`, a verdict or a timeout.
  bool can_fail = true;
  Seconds patience = kForever;
  bool is_interruptible = true;
};

// For the engine's own business, of which no verdict takes notice.
constexpr WaitRules unwatched(Seconds patience = kForever) {
  return {Activity::running, false, patience};
}

class Waiter {
 public:
  Waiter(Context& context, const Membership& job, ProgressLoop& loop, const Wire& wire,
         Survey& survey, Detector& detector, StallWatch& stall_watch)
      : context_(context),
        job_(job),
        loop_(loop),
        wire_(wire),
        survey_(survey),
        detector_(detector),
        stall_watch_(stall_watch) {}

  // False if patience ran out. Throws Raised.
  bool await(const Condition& done, const Description& describe, WaitRules rules = {});
  // A turn before a wait, which may make that needless. It reads no clock.
  void advance() { loop_.advance(); }
  void spin_for(Seconds quiet) const { loop_.spin_for(quiet); }
  // One turn that never waits.
  bool poll(const Condition& done) { return await(done, {}, unwatched(0)); }
  // A poll for this has found nothing.
  void note_poll(Wait wanted);
  void note_received(Rank from) { stall_watch_.note_received(from); }
  // A message has come, which the next poll may find.
  void forget_poll();
  [[nodiscard]] std::vector<Death> deaths_behind_polls() const {
    return stall_watch_.deaths_behind_polls();
  }

  // Until the receivers of what was sent in `range` no longer need this rank.
  bool deliver(SerialRange range, WaitRules rules = {});
  // The same for what was sent since `mark`, for a moment at most and without any fault.
  void linger(Serial mark);
  const Snapshot& survey_now(Detail detail);

 private:
  void check(CurrentWait& wait, WaitRules rules);
  Fault interruption();

  Context& context_;
  const Membership& job_;
  ProgressLoop& loop_;
  const Wire& wire_;
  Survey& survey_;
  Detector& detector_;
  StallWatch& stall_watch_;
};

Wait transfer_with(const std::vector<Rank>& ranks);

}  // namespace rmpipp
