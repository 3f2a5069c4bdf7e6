#include "engine/pool/inbox.h"

#include <algorithm>

#include "engine/job.h"
#include "watch/wording.h"

namespace rmpipp {
namespace {

Task farewell(const Limits& limits) {
  Task task;
  task.order.kind = CommandKind::leave;
  task.order.limits = limits;
  return task;
}

}  // namespace

void Inbox::acknowledge(Task& shipment) {
  shipment.reply_owed = false;
  job_.send(shipment.from, Result{shipment.era, Outcome::value, 0, shipment.problem});
}

void Inbox::accept(Delivery& delivery) {
  auto& directive = std::get<Directive>(delivery.message);
  Task task{delivery.from, directive.era, std::move(directive.order), {}, delivery.problem, false};
  if (!delivery.payloads.empty()) task.payload = std::move(delivery.payloads[0]);
  task.reply_owed = task.order.kind != CommandKind::run && task.order.kind != CommandKind::leave;
  limits_ = task.order.limits;

  if (job_.deaths().is_pending(job_.rank())) {
    if (!is_shipment(task)) return;
    task.reply_owed = false;
  }
  if (is_shipment(task)) {
    // The master waits for an idle R, to hear of a failure at once, but never for a busy one.
    const bool is_idle = job_.is_idle() && queue_.empty() && replays_.empty();
    if (task.reply_owed && !is_idle) acknowledge(task);
    const auto others = std::find_if(queue_.rbegin(), queue_.rend(), [&task](const Task& earlier) {
      return !is_shipment(earlier) || earlier.reply_owed || earlier.order.name == task.order.name;
    });
    if (others != queue_.rend() && is_shipment(*others) && !others->reply_owed) {
      queue_.erase(std::next(others).base());
    }
  }
  queue_.push_back(std::move(task));
}

void Inbox::order_stop(Fault fault, Seconds grace) {
  if (stop_) return;
  stop_ = Stop{std::move(fault), job_.context().clock.now(), grace, Outcome::cancelled, 0};
}

void Inbox::cancel(Rank from, const Cancel& cancel) {
  const auto is_cancelled = [&](const Task& task) {
    return task.from == from && !is_shipment(task) &&
           std::find(cancel.eras.begin(), cancel.eras.end(), task.era) != cancel.eras.end();
  };
  queue_.erase(std::remove_if(queue_.begin(), queue_.end(), is_cancelled), queue_.end());
  if (running_ && is_cancelled(*running_)) order_stop(cancel.fault, cancel.grace);
}

void Inbox::time_out(Count element, Seconds limit) {
  if (!running_ || stop_) return;
  order_stop(make_fault(FaultKind::interrupted,
                        "Its time limit of " + format_seconds(limit) + " has passed."),
             limits_.grace);
  stop_->outcome = Outcome::timed_out;
  stop_->element = element;
}

void Inbox::close(bool finish) {
  closing_ = true;
  // A slave whose death is pending has no commands to finish, and needs no restoring.
  if (finish && !job_.deaths().is_pending(job_.rank())) return;
  forced_ = true;
  queue_.clear();
  replays_.clear();
  if (running_) order_stop(make_fault(FaultKind::interrupted, "The slaves are closed."), 0);
}

void Inbox::tell(NoticeKind kind, const std::string& message, std::vector<std::string> traceback) {
  const Notice notice{kind, job_.rank(), running_->order.name, message, std::move(traceback)};
  job_.send(running_->from, News{notice});
}

void Inbox::report_without_reply(const NextCommand& report) {
  for (const std::string& warning : report.warnings) tell(NoticeKind::warning, warning);
  if (!report.error || (report.error_is_verdict && job_.master_shares_fault())) return;
  tell(is_shipment(*running_) ? NoticeKind::shipment_failed : NoticeKind::error,
       report.error->message, report.error->traceback);
}

void Inbox::reply(const NextCommand& report, std::vector<Payload> payloads) {
  Result result{running_->era, report.outcome, 0, {}};
  if (stop_ && stop_->outcome == Outcome::cancelled) return;
  if (stop_) {
    // Code that caught the interrupt may have made a value of half its work.
    payloads.clear();
    result.outcome = stop_->outcome;
    result.element = stop_->element;
  } else if (payloads.empty() && report.outcome != Outcome::cancelled && !is_shipment(*running_)) {
    result.problem = "Slave " + std::to_string(job_.rank()) +
                     " has no memory to send its result. Return less, or give it more memory.";
  }
  job_.send(running_->from, std::move(result), std::move(payloads));
}

void Inbox::update_journal(const NextCommand& report) {
  if (!job_.context().host->is_supervisor() || running_->order.replay) return;
  const bool succeeded = report.outcome == Outcome::value;
  const bool will_run_again = running_->order.kind == CommandKind::setup && succeeded;
  if (will_run_again) journal_.add(*running_);
  if (is_shipment(*running_) && !succeeded) journal_.remove(running_->order.name);
  // Setup code that has removed an object will need it again.
  if (!will_run_again) {
    for (const std::string& name : report.removed) journal_.remove(name);
  }
  if (report.packages) journal_.set_packages(*report.packages);
}

void Inbox::finish(const NextCommand& report, std::vector<Payload> payloads) {
  if (!running_) return;
  update_journal(report);
  if (running_->reply_owed) {
    reply(report, std::move(payloads));
  } else {
    report_without_reply(report);
  }
  if (report.error && !stop_ && !(report.error_is_verdict && job_.master_shares_fault())) {
    error_ = report.error;
    error_->era = running_->era;
    error_->replied = running_->reply_owed;
  }
  running_.reset();
  stop_.reset();
}

std::optional<Task> Inbox::take(Rank from) {
  Task task;
  const auto is_from = [from](const Task& queued) { return queued.from == from; };
  if (!replays_.empty()) {
    task = std::move(replays_.front());
    replays_.pop_front();
  } else if (closing_ && (queue_.empty() || job_.deaths().is_pending(job_.rank()))) {
    task = farewell(limits_);
  } else if (const auto next = std::find_if(queue_.begin(), queue_.end(), is_from);
             next != queue_.end()) {
    task = std::move(*next);
    queue_.erase(next);
    if (from == 0) era_ = task.era;
    if (task.reply_owed && !is_shipment(task)) error_.reset();
    if (is_shipment(task) && job_.context().host->is_supervisor()) journal_.add(task);
  } else {
    return std::nullopt;
  }
  running_ = task;
  running_since_ = monotonic_now();
  if (task.order.kind != CommandKind::setup) running_->payload = {};
  return task;
}

void Inbox::drop_commands() {
  running_.reset();
  stop_.reset();
  error_.reset();
  replays_.clear();
  const auto is_command = [](const Task& task) { return !is_shipment(task); };
  queue_.erase(std::remove_if(queue_.begin(), queue_.end(), is_command), queue_.end());
  for (Task& shipment : queue_) shipment.reply_owed = false;
}

void Inbox::abandon_running() {
  if (running_ && running_->reply_owed) {
    NextCommand report;
    report.outcome = Outcome::cancelled;
    reply(report, {});
  }
  running_.reset();
  stop_.reset();
  error_.reset();
}

void Inbox::begin_restore() { replays_ = journal_.replay(limits_); }

}  // namespace rmpipp
