// The one way into a blocking call of MPI's. A rank inside one serves nobody. So before it enters,
// it finishes what the others need from it, and a guard watches it for as long as the Door lives.
#pragma once

#include "engine/core/watchdog.h"
#include "engine/waiting/waiter.h"

namespace rmpipp {

class Door {
 public:
  // For a call with ranks of one of this engine's jobs. They come only once they have heard from
  // this rank, so `all_will_come` says when they have.
  Door(watchdog::Watch watch, Waiter& waiter, const Condition& all_will_come)
      : guard_(std::move(watch)) {
    waiter.await(all_will_come, {}, unwatched());
  }

  // For a call whose other ranks come by themselves.
  Door(watchdog::Watch watch, ProgressLoop& loop) : guard_(std::move(watch)) {
    loop.serve_others();
  }

  [[nodiscard]] mpi::Permit permit() const { return mpi::Permit(); }

 private:
  watchdog::Guard guard_;
};

// For a blocking call that the user has made. `slack` lets another rank's timeout come first.
inline watchdog::Watch watch_over(const Call& call, std::string advice, Seconds slack = 0) {
  return {"in " + call.name + "()" + (call.site.empty() ? "" : ", at " + call.site),
          std::move(advice), call.limits.report_after, call.limits.timeout + slack};
}

}  // namespace rmpipp
