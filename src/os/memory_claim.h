// What one slave uses of its host's memory, posted where the other supervisors there can read it.
#pragma once

#include <atomic>

#include "base/units.h"

namespace rmpipp {

// In bytes, of a supervisor and its R together.
struct MemoryClaim {
  double own = 0;
  double shared = 0;        // which other processes may have mapped too
  double growth = 0;        // of `own`, in the batch of a map that is running
  Seconds since = 0;        // when that began
  bool is_leaving = false;  // R has been killed, and its memory is about to be free
};

// All zeros is a new one. A reader may get fields of two versions, which its next look mends.
class PostedClaim {
 public:
  void post(const MemoryClaim& claim) {
    own_ = claim.own;
    shared_ = claim.shared;
    since_ = claim.since;
    growth_ = claim.growth;
    is_leaving_ = claim.is_leaving;
  }
  [[nodiscard]] MemoryClaim read() const { return {own_, shared_, growth_, since_, is_leaving_}; }

 private:
  std::atomic<double> own_{0};
  std::atomic<double> shared_{0};
  std::atomic<double> growth_{0};
  std::atomic<Seconds> since_{0};
  std::atomic<bool> is_leaving_{false};
};

}  // namespace rmpipp
