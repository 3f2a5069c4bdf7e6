#include "engine/pool/slave_pool.h"

#include "os/process.h"

namespace rmpipp {

SlavePool::SlavePool(Context& context, const Membership& job, Wire& wire, Deaths& deaths,
                     Mailbox& mailbox, Waiter& waiter)
    : context_(context),
      job_(job),
      wire_(wire),
      deaths_(deaths),
      mailbox_(mailbox),
      waiter_(waiter),
      inbox_(std::in_place, context, job, wire, deaths),
      kept_(context, job, wire, waiter) {}

void SlavePool::accept(Delivery& delivery) {
  if (is_one_of<Directive>(delivery.message)) return inbox_->accept(delivery);
  if (is_one_of<Supplied>(delivery.message)) return kept_.accept(delivery);
  if (auto* open = std::get_if<Open>(&delivery.message)) {
    invitation_ = std::move(*open);
  } else if (const auto* cancel = std::get_if<Cancel>(&delivery.message)) {
    inbox_->cancel(delivery.from, *cancel);
  } else if (job_.has_pool()) {
    inbox_->close(std::get<Close>(delivery.message).finish);
  }
}

std::optional<Open> SlavePool::await_invitation(const Condition& is_dismissed) {
  waiter_.await([&] { return invitation_ || is_dismissed(); }, {}, {Activity::idle, false});
  if (invitation_) mailbox_.reopen();
  return std::exchange(invitation_, std::nullopt);
}

void SlavePool::say_ready(std::int32_t pid, std::optional<Death> failure) {
  if (!std::exchange(has_said_ready_, true)) wire_.send(0, Ready{pid, std::move(failure)});
}

Task SlavePool::next_command(CommId comm, Group group, const NextCommand& report,
                             Payloads payloads) {
  const Rank from = group.first + report.from;
  // Receives that a stopped command has posted would take the messages of later ones.
  if (report.outcome == Outcome::cancelled || report.error_is_verdict) {
    mailbox_.cancel_claims(wire_.stamp.command_id);
  }
  const Serial mark = wire_.mark();
  inbox_->finish(report, std::move(payloads));
  if (job_.is_slave() && !has_said_ready_) say_ready(own_pid());

  // Without a supervisor, the reply would lie still during the next command.
  const bool is_supervisor = context_.host->is_supervisor();
  const SerialRange sent = wire_.since(mark);
  std::optional<Task> task;
  const auto has_task = [&] {
    if (is_supervisor || wire_.undelivered(sent).empty()) task = inbox_->take(from);
    return task.has_value();
  };
  const auto describe = [&] {
    Wait wait;
    wait.kind = WaitKind::messages;
    wait.needs = {{from, kAnyTag, comm, group}};
    return wait;
  };
  const bool is_idle = job_.is_slave() && from == 0;
  waiter_.await(std::cref(has_task), std::cref(describe),
                is_idle ? WaitRules{Activity::idle, is_supervisor} : WaitRules{});
  if (task->order.is_shipment() && !task->order.replay) {
    kept_.drop({kGlobalPlace, task->order.name});
  }
  return std::move(*task);
}

void SlavePool::leave_loop() {
  inbox_->finish({}, {});
  has_left_loop_ = true;
}

void SlavePool::leave() {
  has_left_loop_ = true;
  mailbox_.close();
  waiter_.await([this] { return inbox_->is_closing(); }, {}, {Activity::finished, false});
  // Each receiver takes its messages, or drops them as it leaves.
  waiter_.deliver(wire_.since(), {Activity::waiting, false});
  wire_.send(0, Closed{});
  wire_.stamp.command_id = {};
  context_.stop.reset();
  inbox_.emplace(context_, job_, wire_, deaths_);
  kept_.clear();
  has_said_ready_ = has_left_loop_ = false;
}

void SlavePool::on_worker_death(const Death& death) {
  inbox_->drop_commands();
  mailbox_.drop_through(CommandId{UINT64_MAX});
  wire_.announce(job_.size(), Died{death});
  deaths_.record(death);
}

void SlavePool::on_worker_replaced(const Death& death) {
  // The reply tells of an eviction.
  if (!inbox_->stop() || inbox_->stop()->outcome != Outcome::evicted) {
    tell_master({NoticeKind::replaced, death.rank, death.call, {}, {}});
  }
  inbox_->abandon_running();
  mailbox_.drop_through(death.command_id);
}

void SlavePool::describe(RankState& state) const {
  const bool is_waiting = state.activity == Activity::waiting;
  if (const Task* task = inbox_->running()) {
    if (state.call.empty()) state.call = task->order.name;
    if (state.activity == Activity::running)
      state.seconds = monotonic_now() - inbox_->running_since();
  }
  state.error = inbox_->error();
  // A slave that is being closed has yet to say that it is.
  if (has_left_loop_ && !(inbox_->is_closing() && is_waiting)) {
    state.activity = inbox_->is_closing() ? Activity::running : Activity::finished;
  }
}

}  // namespace rmpipp
