#include "engine/pool/commander.h"

#include <algorithm>

#include "diagnose/explain.h"
#include "engine/core/watchdog.h"
#include "os/signals.h"

namespace rmpipp {
namespace {

// After a death, the survivors get this long to end by themselves before they are cancelled.
constexpr Seconds kSurvivorsGrace = 0.5;

}  // namespace

std::vector<Rank> Commander::receivers_of(Group group, std::vector<Rank> to) const {
  for (Rank& rank : to) {
    if (rank < 0 || rank >= group.size || rank + group.first == job_.rank) {
      throw Error("There is no slave " + std::to_string(rank) + " to give a command to.");
    }
    rank += group.first;
  }
  if (!to.empty()) return to;
  for (Rank rank = group.first; group.contains(rank); ++rank) {
    if (rank != job_.rank) to.push_back(rank);
  }
  return to;
}

void Commander::await_room(const std::vector<Rank>& to, const Payloads& payloads) {
  Budget& budget = wire_.budget();
  std::vector<Rank> asked;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const std::size_t size = payloads.size() > 1 ? payloads.at(i).size() : total_size(payloads);
    if (!budget.has_credit(to[i], size)) budget.ask_for_room(asked.emplace_back(to[i]), size);
  }
  const auto all_have_room = [&] {
    const auto has_room = [&budget](Rank rank) { return !budget.awaits_room(rank); };
    asked.erase(std::remove_if(asked.begin(), asked.end(), has_room), asked.end());
    return asked.empty();
  };
  if (!asked.empty()) waiter_.await(all_have_room, [&] { return transfer_with(asked); });
}

CommandId Commander::give(Group group, Command command, Payloads payloads) {
  std::vector<Rank> to = receivers_of(group, std::move(command.to));
  await_room(to, payloads);
  if (command.kind == CommandKind::run) {
    // What has happened so far belongs to the earlier commands.
    waiter_.poll([] { return true; });
    if (!job_.is_slave()) watchdog::note_command(command.name);
  }
  const CommandId command_id = last_given_ = after(last_given_);
  if (job_.has_master && job_.rank == 0) wire_.stamp.command_id = command_id;
  Directive directive{command_id,
                      {command.kind,
                       std::move(command.name),
                       std::move(command.handler),
                       call_.limits,
                       false,
                       {},
                       command.session}};
  const bool has_reply = directive.order.has_reply();
  const Serial mark = wire_.mark();
  if (payloads.size() > 1) {
    for (std::size_t i = 0; i < to.size(); ++i) wire_.send(to[i], directive, {payloads[i]});
  } else {
    // Only a supervisor is sure to pass data on at once.
    const Fanout fanout = !job_.is_supervised(group.first + group.size - 1) ? Fanout::flat
                          : command.kind == CommandKind::ship               ? Fanout::shared
                                                                            : Fanout::relayed;
    wire_.multicast(to, std::move(directive), std::move(payloads), fanout);
  }
  if (has_reply) replies_.expect(command_id, command.kind, group, std::move(to), command.queue);
  for (const auto& [rank, death] : deaths_.pending()) replies_.write_off(death, command_id);
  try {
    waiter_.deliver(wire_.since(mark));
  } catch (const Raised& raised) {
    cancel({command_id}, raised.fault);
    throw;
  }
  return command_id;
}

void Commander::accept(Delivery& delivery) {
  if (auto* want = std::get_if<Want>(&delivery.message)) return supplier_.accept(std::move(*want));
  replies_.accept(delivery);
}

void Commander::review_deaths() {
  for (const auto& [rank, death] : deaths_.pending()) replies_.write_off(death);
}

void Commander::cancel(const std::vector<CommandId>& commands, Fault why) {
  auto by_slave = replies_.forget(commands);
  if (by_slave.empty()) return;
  if (why.kind == FaultKind::interrupted) why.details.clear();
  if (by_slave.size() > kMostServedSingly) why.status.clear();
  const Serial mark = wire_.mark();
  for (auto& [rank, owed] : by_slave) {
    wire_.send(rank, Cancel{std::move(owed), why, call_.limits.grace});
  }
  waiter_.linger(mark);
}

void Commander::await_all(const std::vector<CommandId>& commands) {
  const auto is_settled = [&] {
    const PendingReplies::Tally now = replies_.tally(commands);
    return now.owed == 0 || !now.deaths.empty() || supplier_.has_want();
  };
  try {
    waiter_.await(is_settled, [&] { return replies_.describe(commands, Quorum::all); });
    if (replies_.tally(commands).deaths.empty()) return;
    waiter_.await([&] { return replies_.tally(commands).owed == 0; }, {},
                  unwatched(kSurvivorsGrace));
    throw Raised{explain_deaths(call_.name, replies_.tally(commands).deaths)};
  } catch (const Raised& raised) {
    cancel(commands, raised.fault);
    throw;
  }
}

void Commander::await_some(const AwaitReplies& wanted) {
  const bool is_queued = wanted.queue != kNoQueue;
  const auto has_news = [&] {
    if (supplier_.has_want()) return true;
    if (is_queued) return replies_.has_news(wanted.queue) || noted_signals != 0;
    const PendingReplies::Tally now = replies_.tally(wanted.commands);
    return now.replies > 0 || now.owed == 0;
  };
  const auto describe = [&] {
    return replies_.describe(is_queued ? replies_.members(wanted.queue) : wanted.commands,
                             Quorum::any);
  };
  if (wanted.patience > 0) {
    call_.goes_on = !waiter_.await(has_news, describe, {Activity::waiting, true, wanted.patience});
  } else if (!waiter_.poll(has_news)) {
    waiter_.note_poll(describe());
  }
}

SlaveReplies Commander::await_replies(const AwaitReplies& wanted) {
  wanted.quorum == Quorum::all ? await_all(wanted.commands) : await_some(wanted);
  if (supplier_.has_want()) {
    SlaveReplies plea(1);
    plea[0].want = supplier_.take_want();
    return plea;
  }
  SlaveReplies replies = wanted.queue == kNoQueue ? replies_.take(wanted.commands)
                                                  : replies_.take(replies_.answered(wanted.queue));
  for (SlaveReply& reply : replies) {
    if (reply.death) reply.death = explain_deaths(call_.name, reply.death->deaths);
  }
  const auto by_rank = [](const auto& left, const auto& right) { return left.from < right.from; };
  if (wanted.quorum == Quorum::all && replies.size() > 1) {
    std::stable_sort(replies.begin(), replies.end(), by_rank);
  }
  return replies;
}

}  // namespace rmpipp
