// Time, and how to pass it.
#pragma once

#include <algorithm>
#include <chrono>

#include "watch/state.h"

namespace rmpipp {

// The same clock in every process of a host.
inline Seconds monotonic_now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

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

 private:
  static constexpr Seconds kLongestStep = 0.5;
  Seconds last_ = monotonic_now();
  Seconds now_ = 0;
};

// How long to sleep when nothing has moved for `quiet`; 0 means to spin. A sleep adds at most a
// sixteenth to the wait so far, and the longest keeps an idle rank under 1% of a core.
inline Seconds backoff(Seconds quiet) {
  constexpr Seconds kSpin = 300e-6;
  constexpr Seconds kLongestSleep = 10e-3;
  return quiet < kSpin ? 0 : std::min(quiet / 16, kLongestSleep);
}

}  // namespace rmpipp
