#include "engine/pool/pending_replies.h"

#include <algorithm>

namespace rmpipp {

bool PendingReplies::OpenCommand::strike(Rank rank) {
  const auto debtor = std::find(owed.begin(), owed.end(), rank);
  if (debtor == owed.end()) return false;
  owed.erase(debtor);
  return true;
}

SlaveReply& PendingReplies::add_reply(Entries::iterator entry, Rank rank) {
  auto& [command_id, command] = *entry;
  if (command.queue != kNoQueue) queues_.at(command.queue).answered.insert(command_id);
  SlaveReply& reply = command.replies.emplace_back();
  reply.from = rank - command.group.first;
  reply.command_id = command_id;
  return reply;
}

void PendingReplies::close(Entries::iterator entry) {
  if (const auto queue = queues_.find(entry->second.queue); queue != queues_.end()) {
    queue->second.answered.erase(entry->first);
    if (--queue->second.open == 0) queues_.erase(queue);
  }
  entries_.erase(entry);
}

void PendingReplies::expect(CommandId command_id, CommandKind kind, Group group,
                            std::vector<Rank> from, ReplyQueue queue) {
  entries_[command_id] = {kind, group, queue, std::move(from), {}, {}};
  if (queue != kNoQueue) ++queues_[queue].open;
}

void PendingReplies::accept(Delivery& delivery) {
  auto& completion = std::get<Completion>(delivery.message);
  const auto entry = entries_.find(completion.command_id);
  if (entry == entries_.end()) return;
  const bool goes_on =
      completion.outcome == Outcome::interim || completion.outcome == Outcome::overdue;
  if (!goes_on && !entry->second.strike(delivery.from)) return;
  SlaveReply& reply = add_reply(entry, delivery.from);
  reply.outcome = completion.outcome;
  reply.element = completion.element;
  reply.overflow = completion.overflow;
  reply.problem = std::move(delivery.problem.empty() ? completion.problem : delivery.problem);
  if (!delivery.payloads.empty()) reply.payload = std::move(delivery.payloads[0]);
}

void PendingReplies::write_off(const Death& death) {
  for (const auto& entry : entries_) write_off(death, entry.first);
}

void PendingReplies::write_off(const Death& death, CommandId command_id) {
  const auto entry = entries_.find(command_id);
  if (entry == entries_.end()) return;
  OpenCommand& command = entry->second;
  if (!command.strike(death.rank) || command.kind == CommandKind::ship) return;
  SlaveReply& reply = add_reply(entry, death.rank);
  reply.outcome = Outcome::died;
  reply.element = death.command_id == command_id ? death.element : 0;
  reply.death.emplace().deaths = {command.deaths.emplace_back(death)};
}

bool PendingReplies::has_news(ReplyQueue queue) const {
  const auto found = queues_.find(queue);
  return found == queues_.end() || !found->second.answered.empty();
}

PendingReplies::Commands PendingReplies::answered(ReplyQueue queue) const {
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return {};
  return {found->second.answered.begin(), found->second.answered.end()};
}

PendingReplies::Commands PendingReplies::members(ReplyQueue queue) const {
  Commands commands;
  for (const auto& [command_id, command] : entries_) {
    if (command.queue == queue) commands.push_back(command_id);
  }
  return commands;
}

PendingReplies::Tally PendingReplies::tally(const Commands& commands) const {
  Tally tally;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.find(command_id);
    if (entry == entries_.end()) continue;
    const auto& [kind, group, queue, owed, replies, deaths] = entry->second;
    tally.owed += owed.size();
    tally.replies += replies.size();
    tally.deaths.insert(tally.deaths.end(), deaths.begin(), deaths.end());
  }
  return tally;
}

Wait PendingReplies::describe(const Commands& commands, Quorum quorum) const {
  Wait wait;
  wait.kind = WaitKind::results;
  wait.quorum = quorum;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.find(command_id);
    if (entry == entries_.end()) continue;
    for (const Rank rank : entry->second.owed) {
      wait.needs.push_back({rank, kAnyTag, {}, entry->second.group});
    }
  }
  return wait;
}

SlaveReplies PendingReplies::take(const Commands& commands) {
  SlaveReplies taken;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.find(command_id);
    if (entry == entries_.end()) continue;
    SlaveReplies& replies = entry->second.replies;
    std::move(replies.begin(), replies.end(), std::back_inserter(taken));
    replies.clear();
    entry->second.deaths.clear();
    if (entry->second.queue != kNoQueue) queues_.at(entry->second.queue).answered.erase(command_id);
    if (entry->second.owed.empty()) close(entry);
  }
  return taken;
}

std::map<Rank, PendingReplies::Commands> PendingReplies::forget(const Commands& commands) {
  std::map<Rank, Commands> by_slave;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.find(command_id);
    if (entry == entries_.end()) continue;
    for (const Rank rank : entry->second.owed) by_slave[rank].push_back(command_id);
    close(entry);
  }
  return by_slave;
}

}  // namespace rmpipp
