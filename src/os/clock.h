// Time, and how to pass it.
#pragma once

#include <algorithm>

#include "base/units.h"

namespace rmpipp {

// The same clock in every process of a host.
Seconds monotonic_now();
// A signal ends it early.
void sleep_for(Seconds duration);
// One step of a spin that has lasted for `quiet`.
void spin(Seconds quiet);

// Skips long gaps between its ticks, so that a job that was suspended does not wake up to
// timeouts and silent ranks.
class ActiveClock {
 public:
  Seconds tick() {
    const Seconds real = monotonic_now();
    now_ += std::min(real - last_, kLongestStep);
    last_ = real;
    return now_;
  }
  [[nodiscard]] Seconds now() const { return now_; }
  // monotonic_now() at the last tick.
  [[nodiscard]] Seconds real() const { return last_; }

 private:
  static constexpr Seconds kLongestStep = 0.5;
  Seconds last_ = monotonic_now();
  Seconds now_ = 0;
};

constexpr Seconds kLongestBackoff = 10e-3;

// How long to sleep between polls when nothing has moved for `quiet`. It adds at most a sixteenth
// to the wait so far.
inline Seconds backoff(Seconds quiet, Seconds longest = kLongestBackoff) {
  return std::min(quiet / 16, longest);
}

}  // namespace rmpipp
