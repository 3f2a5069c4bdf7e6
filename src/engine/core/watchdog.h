// A thread that calls neither MPI nor R. It speaks up when a call that cannot be polled takes too
// long, and writes a report when the scheduler ends the job.
#pragma once

#include <string>

#include "diagnose/report.h"

namespace rmpipp::watchdog {

struct Watch {
  std::string what;    // completes "rmpipp has waited 120 s ..."
  std::string advice;  // a whole sentence or more
  Seconds report_after = kForever;
  Seconds end_after = kForever;  // the process, since the call cannot be cancelled
};

// Guards the blocking MPI calls made while it lives.
class Guard {
 public:
  explicit Guard(Watch watch);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();
};

// An interactive R is never ended.
void spare_this_process();

// From now on SIGTERM ends this process only after its report, or a moment for another rank's.
void catch_sigterm();

// The state to report on SIGTERM. Stacks and logs of an earlier, detailed one are kept for ranks
// that are still in the same command. For the length of its `lease`, this rank is the job's judge.
void remember(const Snapshot& snapshot, bool detailed, Rank rank, const std::string& directory,
              Seconds lease);
// The slaves were given `command`, so the remembered state may call them idle when they are not.
void note_command(const std::string& command);
// How far the running map has got, if there is one.
void note_progress(std::optional<MapProgress> progress);
void forget();
// True, once, when the remembered state has grown too old or there is none.
bool wants_fresh_state();
// Whether this rank is in a wait, which the remembered state is too old to tell.
void note_waiting(bool is_waiting);

// For the status writer. The first two give nothing unless rank 0 of several ranks remembers any.
std::optional<JobStatus> last_known();
std::optional<std::uint64_t> count_stack_surveys();
void ask_for_stacks();
// True, once, after that.
bool is_asked_for_stacks();

}  // namespace rmpipp::watchdog
