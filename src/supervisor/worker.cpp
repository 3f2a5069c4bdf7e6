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

}  // namespace

void Worker::watch_process(bool is_running, Seconds now) {
  if (now < next_exit_check_) return;
  next_exit_check_ = now + kBetweenExitChecks;
  exit_ = process_->poll_exit();
  if (exit_ || now - sampled_at_ < (is_running ? 0.1 : 1)) return;
  sampled_at_ = now;
  stopped_since_ =
      process_->is_stopped() ? std::optional(stopped_since_.value_or(now)) : std::nullopt;
}

bool Worker::is_dead(Seconds now) const {
  return exit_ && (exit_->signal != SIGTERM || now - next_exit_check_ >= kSigtermSpread);
}

void Worker::watch_element(Inbox& inbox, Seconds now) {
  // R reads this clock after it marks. So if the deadline has passed here, before the mark is read,
  // no later element begins.
  const Seconds before_mark = monotonic_now();
  const auto [element, limit, serial, batch_deadline] = process_->mark();
  if (std::exchange(element_serial_, serial) != serial) element_since_ = now;
  if (element != 0 && now - element_since_ > limit) inbox.time_out(element, limit);
  if (element != 0 && before_mark > batch_deadline) inbox.report_overdue(element);
}

void Worker::watch_memory(Inbox& inbox) {
  const Task* task = inbox.running();
  const bool is_in_map = task != nullptr && task->order.session;
  const std::optional<Overflow> overflow =
      process_->watch_memory(is_in_map ? std::optional(task->order.limits.memory) : std::nullopt);
  if (!overflow) return;
  // An interrupt can take seconds, in which the kernel would act.
  process_->kill();
  killed_to_stop_ = true;
  inbox.evict(process_->mark().element, *overflow);
}

void Worker::enforce(const Stop& stop, Seconds now) {
  if (!next_interrupt_) next_interrupt_ = stop.since + kFirstInterrupt;
  if (now - stop.since >= stop.grace + kFirstInterrupt) {
    killed_to_stop_ = true;
    process_->kill();
  } else if (now >= *next_interrupt_) {
    next_interrupt_ = now + kBetweenInterrupts;
    process_->interrupt();
  }
}

bool Worker::tend(Inbox& inbox, Seconds now, Seconds grace) {
  if (exit_) return false;
  watch_process(inbox.running() != nullptr, now);
  if (inbox.running() != nullptr) watch_element(inbox, now);
  if (!exit_) watch_memory(inbox);
  if (!inbox.stop()) next_interrupt_.reset();
  if (inbox.stop() && !exit_) enforce(*inbox.stop(), now);
  // R can also hang outside any command, as it starts or quits.
  if (inbox.is_forced()) forced_at_ = std::min(forced_at_, now);
  if (now - forced_at_ >= grace + kFirstInterrupt && !exit_) process_->kill();
  return process_->pump();
}

std::optional<Request> Worker::poll_request() {
  if (killed_to_stop_ || exit_) return std::nullopt;
  std::optional<Request> request = process_->poll_request();
  has_started_ = has_started_ || (request && is_one_of<NextCommand>(request->action));
  return request;
}

bool Worker::locate(Seconds asked_at) {
  const Seconds waited = monotonic_now() - asked_at;
  return exit_ || !has_started_ || stopped_since_ || waited > kLocatePatience ||
         process_->locate(waited);
}

void Worker::describe(RankState& state, bool detailed, Seconds now) {
  if (!has_started_) state.seconds = monotonic_now() - born_at_;
  process_->describe(state, detailed);
  const WorkerProcess::Mark mark = process_->mark();
  state.element = mark.element;
  state.element_seconds = mark.serial == element_serial_ ? now - element_since_ : 0;
  if (state.activity != Activity::stopped) return;
  if (!stopped_since_) stopped_since_ = now;
  state.seconds = now - *stopped_since_;
}

Death Worker::obituary() {
  Death death;
  death.pid = process_->pid();
  death.signal = exit_->signal;
  death.exit_status = exit_->status;
  death.element = process_->mark().element;
  process_->describe(death);
  return death;
}

}  // namespace rmpipp
