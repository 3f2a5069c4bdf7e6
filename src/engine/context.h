// What the parts of one engine share: its host, its clock and what it is doing.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/clock.h"
#include "engine/detector/history.h"
#include "engine/host.h"

namespace rmpipp {

class Job;

// Thrown to end the current request with a fault.
struct Raised {
  Fault fault;
  std::vector<Rank> stuck;  // the ranks that the same verdict reaches, if there is one
};

// A verdict on the current wait. It is raised once all ranks of the stuck set have theirs, so that
// none of them is woken by another that has moved on.
struct Doom {
  Raised raised;
  Seconds due = 0;
};

struct CurrentWait {
  Job* job = nullptr;
  Activity activity = Activity::waiting;
  std::function<Wait()> describe;  // lists only what is still missing
  std::optional<Doom> doom;
};

// The progress of one request through its waits.
struct Vigil {
  WaitId id{};
  Seconds since = 0;  // by the active clock
  Seconds next_report = 0;
  Seconds deadline = 0;
};

struct Context {
  Host* host = nullptr;
  ActiveClock clock;
  Limits limits;
  std::string call;
  Vigil vigil;
  CurrentWait* wait = nullptr;
  History history;
  bool detector_on = true;
};

}  // namespace rmpipp
