#include "engine/pool/pending_replies.h"

#include <algorithm>

namespace rmpipp {

bool PendingReplies::OpenCommand::strike(Rank rank) {
  const auto debtor = std::find(owed.begin(), owed.end(), rank);
  if (debtor == owed.end()) return false;
  owed.erase(debtor);
  return true;
}

SlaveReply& PendingReplies::OpenCommand::add_reply(CommandId command_id, Rank rank) {
  SlaveReply& reply = replies.emplace_back();
  reply.from = rank - group.first;
  reply.command_id = command_id;
  return reply;
}

void PendingReplies::expect(CommandId command_id, CommandKind kind, Group group,
                            std::vector<Rank> from) {
  entries_[command_id] = {kind, group, std::move(from), {}, {}};
}

void PendingReplies::accept(Delivery& delivery) {
  auto& completion = std::get<Completion>(delivery.message);
  const auto entry = entries_.find(completion.command_id);
  if (entry == entries_.end()) return;
  if (completion.outcome != Outcome::interim && !entry->second.strike(delivery.from)) return;
  SlaveReply& reply = entry->second.add_reply(completion.command_id, delivery.from);
  reply.outcome = completion.outcome;
  reply.element = completion.element;
  reply.problem = std::move(delivery.problem.empty() ? completion.problem : delivery.problem);
  if (!delivery.payloads.empty()) reply.payload = std::move(delivery.payloads[0]);
}

void PendingReplies::write_off(const Death& death) {
  for (auto& [command_id, entry] : entries_) {
    if (!entry.strike(death.rank) || entry.kind == CommandKind::ship) continue;
    SlaveReply& reply = entry.add_reply(command_id, death.rank);
    reply.outcome = Outcome::died;
    reply.element = death.command_id == command_id ? death.element : 0;
    reply.death.emplace().deaths = {entry.deaths.emplace_back(death)};
  }
}

PendingReplies::Tally PendingReplies::tally(const Commands& commands) const {
  Tally tally;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.find(command_id);
    if (entry == entries_.end()) continue;
    const auto& [kind, group, owed, replies, deaths] = entry->second;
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
    if (entry->second.owed.empty()) entries_.erase(entry);
  }
  return taken;
}

std::map<Rank, PendingReplies::Commands> PendingReplies::forget(const Commands& commands) {
  std::map<Rank, Commands> by_slave;
  for (const CommandId command_id : commands) {
    const auto entry = entries_.extract(command_id);
    if (entry.empty()) continue;
    for (const Rank rank : entry.mapped().owed) by_slave[rank].push_back(command_id);
  }
  return by_slave;
}

}  // namespace rmpipp
