#include "engine/core/status_writer.h"

#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <thread>

#include "engine/core/watchdog.h"
#include "os/clock.h"
#include "os/run_folder.h"
#include "os/signals.h"
#include "os/vitals.h"

namespace rmpipp::status_writer {
namespace {

constexpr Seconds kBetweenTurns = 0.25;
constexpr Seconds kBetweenWrites = 2;
// A shorter job never touches the file system for this.
constexpr Seconds kBeforeFirstWrite = 1;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

class StatusWriter {
 public:
  explicit StatusWriter(std::string script) : script_(std::move(script)) {}

  void take_turn() {
    const std::lock_guard lock(mutex_);
    const Seconds now = monotonic_now();
    const std::optional<std::uint64_t> surveys = watchdog::count_stack_surveys();
    if (has_ended_ || !surveys) return;
    if (due_ == kForever) due_ = now + kBeforeFirstWrite;
    if (!folder_.empty() && unlink(file("status.wanted").c_str()) == 0) {
      watchdog::ask_for_stacks();
      asked_after_ = surveys;
    }
    const bool is_answered = asked_after_ && *surveys > *asked_after_;
    if (now < due_ && !is_answered) return;
    if (is_answered) asked_after_.reset();
    due_ = now + kBetweenWrites;
    write(JobState::running);
  }

  void withdraw() {
    const std::lock_guard lock(mutex_);
    due_ = kForever;
    if (has_ended_ || folder_.empty()) return;
    for (const char* name : {kStatusFile, "status.wanted"}) unlink(file(name).c_str());
    release_run_folder(std::exchange(folder_, {}));
    wanted_folder_.clear();
  }

  void end(JobState state) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_ended_, true) && !folder_.empty()) write(state);
  }

 private:
  [[nodiscard]] std::string file(const char* name) const { return folder_ + "/" + name; }

  void write(JobState state) {
    std::optional<JobStatus> status = watchdog::last_known();
    if (!status) return;
    status->state = state;
    status->script = script_;
    status->slurm_job = slurm_job_;
    status->slurm_end = slurm_end_;
    status->seconds = monotonic_now() - began_;
    vitals_.sample();
    RankState& own = status->snapshot.ranks.front();
    own.cpu = vitals_.cpu();
    own.rss = vitals_.rss();
    // The script may change its working directory, and a viewer would lose the job.
    if (wanted_folder_.empty()) wanted_folder_ = status->directory;
    if (std::string folder = save_status(*status, wanted_folder_); !folder.empty()) {
      folder_ = std::move(folder);
    }
  }

  std::mutex mutex_;
  std::string script_;
  std::string slurm_job_ = variable("SLURM_JOB_ID");
  std::string slurm_end_ = variable("SLURM_JOB_END_TIME");
  std::string wanted_folder_;
  std::string folder_;  // empty while there is no file
  Vitals vitals_{getpid()};
  Seconds began_ = monotonic_now();
  Seconds due_ = kForever;
  std::optional<std::uint64_t> asked_after_;
  bool has_ended_ = false;
};

// Never freed: the thread runs until the process ends.
StatusWriter* writer = nullptr;

}  // namespace

void start(std::string script) {
  // For the benchmark, which shows the cost.
  if (variable("RMPIPP_STATUS") == "0") return;
  writer = new StatusWriter(std::move(script));
  const SignalsBlocked blocked;
  std::thread([] {
    for (;; sleep_for(kBetweenTurns)) {
      try {
        writer->take_turn();
      } catch (const std::exception&) {
        // Out of memory. The job matters more than its status.
      }
    }
  }).detach();
}

void withdraw() {
  if (writer != nullptr) writer->withdraw();
}

void end(JobState state) {
  if (writer != nullptr) writer->end(state);
}

}  // namespace rmpipp::status_writer
