// What the elements of a map's batch take and print, on a slave.
#pragma once

#include <string>
#include <vector>

#include "base/units.h"
#include "os/descriptor.h"

namespace rmpipp::session {

// One element, or a run of quick ones, which share their figures so that the map stays fast.
struct Stint {
  Count first = 0;  // counts from 0 within the batch
  Count count = 0;
  Seconds began = 0;
  Seconds seconds = 0;
  double peak = 0;  // of R's resident memory, in bytes
};

// The most bytes that this process has had in memory, since it began or since its last stint.
double peak_residence();

class BatchMeter {
 public:
  BatchMeter();

  // So many elements have ended by `now`.
  void note(Count done, Seconds now) {
    if (now - open_.began >= kShortestStint) close_stints(done, now);
    last_ = now;
  }
  const std::vector<Stint>& finish(Count done);

  // R's private memory when the batch began, and the most that it has added since.
  [[nodiscard]] double residence() const { return residence_; }
  [[nodiscard]] double growth() const;
  // The end of what has gone to this slave's log since then.
  [[nodiscard]] std::string printed() const;

 private:
  static constexpr Seconds kShortestStint = 1e-3;

  void close_stints(Count done, Seconds now);
  void close(Count done, Seconds now, double peak);

  double residence_;
  off_t log_size_;
  Stint open_;
  Seconds last_ = 0;
  std::vector<Stint> stints_;
};

}  // namespace rmpipp::session
