#include "os/clock.h"

#include <sched.h>

#include <chrono>
#include <ctime>

namespace rmpipp {

Seconds monotonic_now() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<Seconds>(now).count();
}

void sleep_for(Seconds duration) {
  const auto whole = static_cast<time_t>(duration);
  const timespec pause{whole, static_cast<long>((duration - static_cast<Seconds>(whole)) * 1e9)};
  nanosleep(&pause, nullptr);
}

// Ranks often outnumber cores, so even a spinning rank soon lets the others run.
void spin(Seconds quiet) {
  constexpr Seconds kWithoutYield = 3e-6;
  if (quiet > kWithoutYield) sched_yield();
}

}  // namespace rmpipp
