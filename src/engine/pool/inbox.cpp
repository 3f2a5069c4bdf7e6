#include "engine/pool/inbox.h"

#include <algorithm>

#include "diagnose/wording.h"

namespace rmpipp {

void Inbox::accept(Delivery& directive) {
  auto& [command_id, order] = std::get<Directive>(directive.message);
  limits_ = order.limits;
  wire_.budget().resize(limits_.buffer);
  const bool is_dead = deaths_.is_pending(job_.rank);
  const bool reply_owed = order.has_reply() && !is_dead;
  QueuedTask entry{{directive.from, command_id, std::move(order), directive.problem, {}},
                   reply_owed,
                   std::move(directive.charge)};
  if (!directive.payloads.empty()) entry.task.payload = std::move(directive.payloads[0]);
  if (is_dead && !entry.is_shipment()) return;

  if (entry.is_shipment()) {
    // The master waits for an idle R, to hear of a failure at once, but never for a busy one.
    const bool is_idle = context_.is_idle() && queue_.empty() && replays_.empty();
    if (!is_idle && std::exchange(entry.reply_owed, false)) {
      wire_.send(directive.from, Completion{command_id, Outcome::value, 0, directive.problem});
    }
    const auto others =
        std::find_if(queue_.rbegin(), queue_.rend(), [&](const QueuedTask& earlier) {
          return !earlier.is_shipment() || earlier.reply_owed ||
                 earlier.task.order.name == entry.task.order.name;
        });
    if (others != queue_.rend() && others->is_shipment() && !others->reply_owed) {
      queue_.erase(std::next(others).base());
    }
  }
  queue_.push_back(std::move(entry));
}

void Inbox::order_stop(Fault fault, Seconds grace) {
  if (!stop_) stop_ = Stop{std::move(fault), context_.clock.now(), grace, Outcome::cancelled, 0};
}

void Inbox::cancel(Rank from, const Cancel& cancel) {
  const auto is_cancelled = [&](const QueuedTask& entry) {
    return entry.task.from == from && !entry.is_shipment() &&
           std::count(cancel.commands.begin(), cancel.commands.end(), entry.task.command_id) > 0;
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

void Inbox::evict(Count element, Overflow overflow) {
  if (!running_ || stop_) return;
  order_stop(make_fault(FaultKind::interrupted, "Its host is short of memory."), 0);
  stop_->outcome = Outcome::evicted;
  stop_->element = element;
  stop_->overflow = overflow;
}

void Inbox::close(bool finish) {
  closing_ = true;
  // A slave whose death is pending has no commands to finish, and needs no restoring.
  if (finish && !deaths_.is_pending(job_.rank)) return;
  forced_ = true;
  queue_.clear();
  replays_.clear();
  if (running_) order_stop(make_fault(FaultKind::interrupted, "The slaves are closed."), 0);
}

void Inbox::tell(NoticeKind kind, const std::string& message, std::vector<std::string> traceback) {
  const Task& task = running_->task;
  wire_.send(task.from, News{{kind, job_.rank, task.order.name, message, std::move(traceback)}});
}

void Inbox::report_without_reply(const NextCommand& report) {
  for (const std::string& warning : report.warnings) tell(NoticeKind::warning, warning);
  if (!report.error || (report.error_is_verdict && master_knows_fault_)) return;
  tell(running_->is_shipment() ? NoticeKind::shipment_failed : NoticeKind::error,
       report.error->message, report.error->traceback);
}

void Inbox::reply(Outcome outcome, Payloads payloads) {
  Completion completion{running_->task.command_id, outcome, 0, {}};
  if (stop_ && stop_->outcome == Outcome::cancelled) return;
  if (stop_) {
    // Code that caught the interrupt may have made a value of half its work.
    payloads.clear();
    completion.outcome = stop_->outcome;
    completion.element = stop_->element;
    completion.overflow = stop_->overflow;
  } else if (payloads.empty() && outcome != Outcome::cancelled && !running_->is_shipment()) {
    completion.problem = "Slave " + std::to_string(job_.rank) +
                         " has no memory to send its result. Return less, or give it more memory.";
  }
  wire_.send(running_->task.from, std::move(completion), std::move(payloads));
}

void Inbox::send_interim(Payloads payloads) {
  if (!running_ || !running_->reply_owed) return;
  const Task& task = running_->task;
  wire_.send(task.from, Completion{task.command_id, Outcome::interim, 0, {}}, std::move(payloads));
}

void Inbox::report_overdue(Count element) {
  if (!running_ || !running_->reply_owed || std::exchange(is_overdue_, true)) return;
  const Task& task = running_->task;
  wire_.send(task.from, Completion{task.command_id, Outcome::overdue, element, {}});
}

void Inbox::note_fault(const Raised& raised) {
  if (!raised.stuck.empty()) error_.reset();
  master_knows_fault_ = raised.master_knows.value_or(master_knows_fault_);
}

void Inbox::update_journal(const NextCommand& report) {
  const Task& task = running_->task;
  if (!context_.host->is_supervisor() || task.order.replay) return;
  const bool succeeded = report.outcome == Outcome::value;
  const bool will_run_again = task.order.kind == CommandKind::setup && succeeded;
  if (will_run_again) journal_.add(task);
  if (task.order.is_shipment() && !succeeded) journal_.remove(task.order.name);
  // Setup code that has removed an object will need it again.
  if (!will_run_again) {
    for (const std::string& name : report.removed) journal_.remove(name);
  }
  if (report.packages) journal_.set_packages(*report.packages);
}

void Inbox::end_running() {
  running_.reset();
  stop_.reset();
  master_knows_fault_ = is_overdue_ = false;
}

void Inbox::finish(const NextCommand& report, Payloads payloads) {
  if (!running_) return;
  update_journal(report);
  running_->reply_owed ? reply(report.outcome, std::move(payloads)) : report_without_reply(report);
  if (report.error && !stop_ && !(report.error_is_verdict && master_knows_fault_)) {
    error_ = report.error;
    error_->command_id = running_->task.command_id;
    error_->replied = running_->reply_owed;
  }
  end_running();
}

std::optional<Task> Inbox::take(Rank from) {
  QueuedTask entry;
  const auto is_from = [from](const QueuedTask& queued) { return queued.task.from == from; };
  if (!replays_.empty()) {
    entry.task = std::move(replays_.front());
    replays_.pop_front();
  } else if (closing_ && (queue_.empty() || deaths_.is_pending(job_.rank))) {
    entry.task.order.kind = CommandKind::leave;
    entry.task.order.limits = limits_;
  } else if (const auto next = std::find_if(queue_.begin(), queue_.end(), is_from);
             next != queue_.end()) {
    entry = {std::move(next->task), next->reply_owed};
    queue_.erase(next);
    if (from == 0 && job_.has_master) wire_.stamp.command_id = entry.task.command_id;
    if (entry.reply_owed && !entry.is_shipment()) error_.reset();
    if (entry.is_shipment() && context_.host->is_supervisor()) journal_.add(entry.task);
  } else {
    return std::nullopt;
  }
  Task task = entry.task;
  if (task.order.kind != CommandKind::setup) entry.task.payload = {};
  running_ = std::move(entry);
  running_since_ = monotonic_now();
  return task;
}

void Inbox::drop_commands() {
  end_running();
  error_.reset();
  replays_.clear();
  const auto is_command = [](const QueuedTask& entry) { return !entry.is_shipment(); };
  queue_.erase(std::remove_if(queue_.begin(), queue_.end(), is_command), queue_.end());
  for (QueuedTask& shipment : queue_) shipment.reply_owed = false;
}

void Inbox::abandon_running() {
  if (running_ && running_->reply_owed) reply(Outcome::cancelled, {});
  end_running();
  error_.reset();
}

}  // namespace rmpipp
