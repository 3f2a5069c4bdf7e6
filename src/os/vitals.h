// A process's use of CPU and memory over time.
#pragma once

#include "os/clock.h"
#include "os/process.h"

namespace rmpipp {

class Vitals {
 public:
  explicit Vitals(pid_t pid) : pid_(pid) { sample(); }

  void sample() {
    const ProcessStats fresh = read_stats(pid_);
    stopped_ = fresh.stopped;
    if (!fresh.alive) return;
    if (fresh.rss > 0) rss_ = fresh.rss;
    const Seconds now = monotonic_now();
    const Seconds span = now - sampled_at_;
    // The kernel counts CPU time in ticks, so a short span says little.
    if (span < 0.2) return;
    if (sampled_at_ > 0) cpu_ = 100 * std::max(0.0, fresh.cpu_seconds - cpu_seconds_) / span;
    if (sampled_at_ == 0 || cpu_ > 5) busy_at_ = now;
    cpu_seconds_ = fresh.cpu_seconds;
    sampled_at_ = now;
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] double cpu() const { return cpu_; }
  [[nodiscard]] Seconds without_cpu() const { return sampled_at_ - busy_at_; }
  [[nodiscard]] bool stopped() const { return stopped_; }
  [[nodiscard]] std::uint64_t rss() const { return rss_; }

 private:
  pid_t pid_;
  bool stopped_ = false;
  std::uint64_t rss_ = 0;
  double cpu_ = -1;
  double cpu_seconds_ = 0;
  Seconds sampled_at_ = 0;
  Seconds busy_at_ = 0;
};

}  // namespace rmpipp
