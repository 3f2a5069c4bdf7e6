// What every component of one engine may see: its host, its clock and the call under way.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/host.h"
#include "engine/core/membership.h"
#include "os/clock.h"

namespace rmpipp {

// Thrown to end the current request with a fault.
struct Raised {
  Fault fault;
  std::vector<Rank> stuck{};           // the ranks that the same verdict reaches, if there is one
  std::optional<bool> master_knows{};  // that it hears of the same fault by itself
};

// A verdict on the current wait. It is raised once all ranks of the stuck set have theirs, so that
// none of them is woken by another that has moved on.
struct PendingVerdict {
  Raised raised;
  Seconds due = 0;
};

using Condition = std::function<bool()>;
using Description = std::function<Wait()>;  // lists only what is still missing

struct CurrentWait {
  const Membership& job;
  Activity activity;
  const Description& describe;
  std::optional<PendingVerdict> verdict;
};

// The progress of one request through its waits, by the active clock.
struct WaitClock {
  WaitId id{};
  Seconds since = 0;
  Seconds next_report = 0;
  Seconds deadline = 0;
};

struct Call {
  std::string name;
  std::string site;
  Limits limits;
  WaitClock clock;
  CurrentWait* wait = nullptr;
  Seconds waited = 0;    // while no data moved
  bool goes_on = false;  // its caller has run out of patience, and may take the wait up again
  bool has_old_limits = false;

  void set_deadlines() {
    clock.next_report = clock.since + limits.report_after;
    clock.deadline = clock.since + limits.timeout;
  }
};

// A run of polls that have found nothing.
struct Polling {
  Seconds since = 0;
  Seconds last = 0;
  std::map<const Membership*, Wait> wanted;  // by the last poll, in each job
};

// The command that this rank runs is to stop.
struct Stop {
  Fault fault;
  Seconds since = 0;  // by the active clock
  Seconds grace = 0;
  Outcome outcome = Outcome::cancelled;
  Count element = 0;
  std::optional<Overflow> overflow{};
};

// More ranks than this share surveys and explanations, since one for each costs O(P^2) in all.
constexpr std::size_t kMostServedSingly = 128;

struct Tuning {
  std::size_t chunk_size = std::size_t{1} << 20U;
  bool has_detector = true;
  std::size_t most_served_singly = kMostServedSingly;

  // RMPIPP_CHUNK_SIZE reaches the paths for large data cheaply, and RMPIPP_DETECTOR=0 shows the
  // detector's cost.
  static Tuning from_environment();
};

struct Context {
  Host* host;
  Tuning tuning;
  ActiveClock clock{};
  Call call{};
  std::optional<Polling> polling{};
  std::optional<Stop> stop{};
  std::vector<Notice> notices{};  // for the next reply

  // True while this rank waits for a command.
  [[nodiscard]] bool is_idle() const {
    return call.wait != nullptr && call.wait->activity == Activity::idle;
  }
  // It asks the host of the moment, since a process can become a supervisor.
  [[nodiscard]] Allocator allocator() const {
    return [this](Element element, std::size_t size) { return host->allocate(element, size); };
  }
};

}  // namespace rmpipp
