// A program that sleeps between polls, as Rmpi does, is waiting, although it is in no MPI call.
#pragma once

#include <ctime>
#include <optional>

#include "profile/record.h"

namespace rmpipp::pmpi {

// Follows the calls of one thread.
class Naps {
 public:
  using Nanoseconds = profile::Nanoseconds;

  void note_call(Nanoseconds ended, bool is_empty_poll) {
    empty_poll_ended_ = is_empty_poll ? std::optional(ended) : std::nullopt;
    // Reading this clock is a system call, which would slow a tight loop of polls.
    if (!is_empty_poll || ended - sampled_at_ < kShortestNap / 10) return;
    sampled_at_ = ended;
    cpu_ = cpu_time();
  }

  // The end of the last call, if that was a poll in vain and the process has been idle since.
  [[nodiscard]] std::optional<Nanoseconds> start_of_nap(Nanoseconds now) const {
    const Nanoseconds gap = now - empty_poll_ended_.value_or(now);
    return gap >= kShortestNap && cpu_time() - cpu_ < gap / 10 ? empty_poll_ended_ : std::nullopt;
  }

 private:
  static constexpr Nanoseconds kShortestNap = 1000000;

  static Nanoseconds cpu_time() {
    timespec used{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * Nanoseconds{1000000000} + used.tv_nsec;
  }

  std::optional<Nanoseconds> empty_poll_ended_;
  Nanoseconds sampled_at_ = 0;
  Nanoseconds cpu_ = 0;
};

}  // namespace rmpipp::pmpi
