#include "supervisor/worker.h"

#include <algorithm>
#include <csignal>

namespace rmpipp {
namespace {

constexpr Seconds kBetweenExitChecks = 0.004;
// An R that waits in MPI gets the cancellation as an error, and has this long to end by that.
constexpr Seconds kFirstInterrupt = 0.1;
constexpr Seconds kBetweenInterrupts = 1;
constexpr Seconds kLocatePatience = 0.25;
// A scheduler signals every process, and R may get its SIGTERM first.
constexpr Seconds kSigtermSpread = 0.5;
constexpr std::size_t kLinesBeforeCrash = 3;
constexpr std::size_t kLongestCrashReport = 500;

// R's report of a crash ends with its outermost calls, so show its beginning instead.
std::vector<std::string> last_words(const std::string& path) {
  std::vector<std::string> lines = tail_of(path, kLongestCrashReport);
  lines.erase(std::remove(lines.begin(), lines.end(), ""), lines.end());
  std::size_t first = lines.size() - std::min(lines.size(), kLogLines);
  if (!lines.empty() && lines.back().find("R is aborting now") != std::string::npos) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].rfind(" *** caught ", 0) == 0) first = i - std::min(i, kLinesBeforeCrash);
    }
  }
  lines.erase(lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(first));
  lines.resize(std::min(lines.size(), kLogLines));
  return lines;
}

}  // namespace

Worker::Worker(Rank rank, const Launch& launch, const std::string& log_path)
    : link_(rank),
      child_(launch, log_path, link_.descriptors(), SupervisorEnd::environment()),
      vitals_(child_.pid()),
      log_path_(child_.has_log() ? log_path : "") {}

void Worker::watch_process(bool is_running, Seconds now) {
  if (now < next_exit_check_) return;
  next_exit_check_ = now + kBetweenExitChecks;
  exit_ = child_.poll_exit();
  if (exit_ || now - sampled_at_ < (is_running ? 0.1 : 1)) return;
  sampled_at_ = now;
  vitals_.sample();
  if (!vitals_.stopped()) stopped_since_.reset();
  if (vitals_.stopped() && !stopped_since_) stopped_since_ = now;
}

bool Worker::is_dead(Seconds now) const {
  return exit_ && (exit_->signal != SIGTERM || now - next_exit_check_ >= kSigtermSpread);
}

void Worker::watch_element(Inbox& inbox, Seconds now) {
  const Board& board = link_.board();
  if (std::exchange(element_serial_, board.element_serial.load()) != element_serial_) {
    element_since_ = now;
  }
  const Count element = board.element;
  const Seconds limit = board.element_limit;
  if (element != 0 && now - element_since_ > limit && board.element_serial == element_serial_) {
    inbox.time_out(element, limit);
  }
}

void Worker::enforce(const Inbox::Stop& stop, Seconds now) {
  if (!next_interrupt_) next_interrupt_ = stop.since + kFirstInterrupt;
  if (now - stop.since >= stop.grace + kFirstInterrupt) {
    killed_to_stop_ = true;
    child_.kill();
  } else if (now >= *next_interrupt_) {
    next_interrupt_ = now + kBetweenInterrupts;
    child_.interrupt();
  }
}

bool Worker::tend(Inbox& inbox, Seconds now) {
  if (exit_) return false;
  watch_process(inbox.running() != nullptr, now);
  if (inbox.running() != nullptr) watch_element(inbox, now);
  if (!inbox.stop()) next_interrupt_.reset();
  if (inbox.stop() && !exit_) enforce(*inbox.stop(), now);
  try {
    return link_.pump();
  } catch (const Malformed&) {
    child_.kill();
    return false;
  }
}

std::optional<Request> Worker::poll_request() {
  if (killed_to_stop_) return std::nullopt;
  try {
    std::optional<Request> request = link_.poll_request();
    has_started_ =
        has_started_ || (request && std::holds_alternative<NextCommand>(request->action));
    return request;
  } catch (const Malformed&) {
    child_.kill();
    return std::nullopt;
  }
}

void Worker::post_reply(Reply reply) {
  if (exit_) return;
  try {
    link_.post_reply(std::move(reply));
  } catch (const Malformed&) {
    child_.kill();
  }
}

bool Worker::locate(Seconds asked_at) {
  const Seconds waited = monotonic_now() - asked_at;
  if (exit_ || !has_started_ || stopped_since_ || waited > kLocatePatience) return true;
  const std::optional<Whereabouts> where = link_.board().whereabouts();
  if (where && where->age <= waited) return true;
  if (!link_.board().whereabouts_wanted.exchange(true)) link_.nudge();
  return false;
}

void Worker::describe(RankState& state, bool detailed, Seconds now) {
  if (!has_started_) state.seconds = monotonic_now() - born_at_;
  vitals_.describe(state);
  state.log_path = log_path_;
  if (detailed) {
    state.log_tail = tail_of(child_.output_path(), kLogLines);
    const std::optional<Whereabouts> where = link_.board().whereabouts();
    if (where && where->age <= state.seconds && state.activity != Activity::idle) {
      state.where = *where;
    }
  }
  if (!vitals_.stopped()) return;
  if (!stopped_since_) stopped_since_ = now;
  state.activity = Activity::stopped;
  state.seconds = now - *stopped_since_;
}

Death Worker::obituary() {
  Death death;
  death.host = host_name();
  death.pid = child_.pid();
  death.signal = exit_->signal;
  death.exit_status = exit_->status;
  death.rss = vitals_.rss();
  death.element = link_.board().element;
  death.log_path = log_path_;
  death.log_tail = last_words(child_.output_path());
  return death;
}

}  // namespace rmpipp
