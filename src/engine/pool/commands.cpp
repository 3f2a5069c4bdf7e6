// Giving commands, waiting for their replies, and waiting for the next.
#include <unistd.h>

#include <algorithm>

#include "engine/engine.h"
#include "engine/watchdog.h"
#include "watch/explain.h"

namespace rmpipp {
namespace {

// After a death, the survivors get this long to end by themselves before they are cancelled.
constexpr Seconds kSurvivorsGrace = 0.5;

template <class Visit>
void for_each_entry(Ledger& ledger, const std::vector<Era>& eras, Visit visit) {
  for (const Era era : eras) {
    if (Ledger::Entry* entry = ledger.find(era)) visit(era, *entry);
  }
}

struct Tally {
  std::size_t owed = 0;
  std::size_t replies = 0;
  std::vector<Death> deaths;
};

Tally tally(Job& job, const std::vector<Era>& eras) {
  Tally tally;
  for_each_entry(job.ledger(), eras, [&](Era /*era*/, const Ledger::Entry& entry) {
    tally.owed += entry.owed.size();
    tally.replies += entry.replies.size();
    if (!job.roster().has_seen_fault) return;
    for (const Item& item : entry.replies) {
      if (item.death) tally.deaths.push_back(item.death->deaths.front());
    }
  });
  return tally;
}

Wait wait_for_replies(Ledger& ledger, const std::vector<Era>& eras, Quorum quorum) {
  Wait wait;
  wait.kind = WaitKind::results;
  wait.quorum = quorum;
  for_each_entry(ledger, eras, [&wait](Era /*era*/, const Ledger::Entry& entry) {
    for (const Rank rank : entry.owed) wait.needs.push_back({rank, kAnyTag, {}, entry.group});
  });
  return wait;
}

}  // namespace

Job& Engine::commanded_job(CommNumber number) {
  Job* job = comm_at(number).job;
  if (job == nullptr) {
    throw Error(context_.call + "() needs slaves from mpi.spawn.Rslaves(), but this communicator " +
                "carries plain MPI. Use mpi.bcast.Robj() on all of its ranks.");
  }
  return *job;
}

void Engine::run(Command& command, Payloads& payloads, Reply& reply) {
  Job& job = commanded_job(command.comm);
  const Group group = comm_at(command.comm).group;
  std::vector<Rank> to = std::move(command.to);
  for (Rank& rank : to) {
    if (rank < 0 || rank >= group.size || rank + group.first == job.rank()) {
      throw Error("There is no slave " + std::to_string(rank) + " to give a command to.");
    }
    rank += group.first;
  }
  if (to.empty()) {
    for (Rank rank = group.first; group.contains(rank); ++rank) {
      if (rank != job.rank()) to.push_back(rank);
    }
  }
  // What has happened so far belongs to the earlier commands.
  if (command.kind == CommandKind::run) progress();
  if (command.kind == CommandKind::run && !job.is_slave()) watchdog::note_command(command.name);

  reply.era = job.ledger().open(command.kind, group, to);
  const Directive directive{reply.era,
                            {command.kind,
                             std::move(command.name),
                             std::move(command.handler),
                             context_.limits,
                             false,
                             {}}};
  const Serial mark = job.wire().mark();
  if (payloads.size() > 1) {
    for (std::size_t i = 0; i < to.size(); ++i) job.send(to[i], directive, {payloads.at(i)});
  } else {
    // Only a supervisor is sure to pass data on at once.
    const Fanout fanout = !job.is_supervised(group.first + group.size - 1) ? Fanout::flat
                          : command.kind == CommandKind::ship              ? Fanout::shared
                                                                           : Fanout::relayed;
    job.wire().multicast(to, job.stamp(), directive, payloads, fanout);
  }
  for (const auto& [rank, death] : job.deaths().pending()) job.ledger().write_off(death);
  try {
    deliver(job, mark);
  } catch (const Raised& raised) {
    cancel_commands(job, {reply.era}, raised.fault);
    throw;
  }
}

void Engine::cancel_commands(Job& job, const std::vector<Era>& eras, const Fault& why) {
  std::map<Rank, std::vector<Era>> by_slave;
  for_each_entry(job.ledger(), eras, [&](Era era, const Ledger::Entry& entry) {
    for (const Rank rank : entry.owed) by_slave[rank].push_back(era);
  });
  for (const Era era : eras) job.ledger().close(era);
  if (by_slave.empty()) return;
  Fault fault = why;
  if (fault.kind == FaultKind::interrupted) fault.details.clear();
  const Serial mark = job.wire().mark();
  for (auto& [rank, owed] : by_slave) {
    job.send(rank, Cancel{std::move(owed), fault, context_.limits.grace});
  }
  linger(job, mark);
}

void Engine::await_all_replies(Job& job, const std::vector<Era>& eras) {
  const auto is_settled = [&] {
    const Tally now = tally(job, eras);
    return now.owed == 0 || !now.deaths.empty();
  };
  await(job, is_settled, [&] { return wait_for_replies(job.ledger(), eras, Quorum::all); });
  if (tally(job, eras).deaths.empty()) return;
  await(job, [&] { return tally(job, eras).owed == 0; }, {},
        {Activity::running, false, kSurvivorsGrace});
  const std::vector<Death> deaths = tally(job, eras).deaths;
  job.revive(deaths);
  throw Raised{explain_deaths(context_.call, deaths), {}};
}

void Engine::run(const AwaitReplies& wanted, Payloads& /*none*/, Reply& reply) {
  Job& job = commanded_job(wanted.comm);
  if (wanted.quorum == Quorum::all) {
    try {
      await_all_replies(job, wanted.eras);
    } catch (const Raised& raised) {
      cancel_commands(job, wanted.eras, raised.fault);
      throw;
    }
  } else {
    const auto has_news = [&] {
      const Tally now = tally(job, wanted.eras);
      return now.replies > 0 || now.owed == 0;
    };
    const bool polls = wanted.patience <= 0;
    const bool is_met = await(
        job, has_news, [&] { return wait_for_replies(job.ledger(), wanted.eras, Quorum::any); },
        {polls ? Activity::running : Activity::waiting, !polls, wanted.patience});
    ran_out_of_patience_ = !is_met && !polls;
  }
  for_each_entry(job.ledger(), wanted.eras, [&](Era era, Ledger::Entry& entry) {
    std::move(entry.replies.begin(), entry.replies.end(), std::back_inserter(reply.items));
    entry.replies.clear();
    if (entry.owed.empty()) job.ledger().close(era);
  });
  for (Item& item : reply.items) {
    if (item.death) item.death = explain_deaths(context_.call, item.death->deaths);
  }
  if (wanted.quorum != Quorum::all) return;
  std::stable_sort(reply.items.begin(), reply.items.end(),
                   [](const Item& left, const Item& right) { return left.from < right.from; });
}

void Engine::run(const CancelCommands& cancel, Payloads& /*none*/, Reply& /*reply*/) {
  if (comms_.count(cancel.comm) == 0) return;
  cancel_commands(commanded_job(cancel.comm), cancel.eras,
                  make_fault(FaultKind::interrupted, "The master has cancelled this command."));
}

void Engine::run(const AcknowledgeDeath& told, Payloads& /*none*/, Reply& reply) {
  if (comms_.count(told.comm) == 0) return;
  Job& job = commanded_job(told.comm);
  const auto pending = job.deaths().pending().find(told.rank);
  if (pending != job.deaths().pending().end() && pending->second.pid == told.pid) {
    job.revive({pending->second});
    reply.numbers = {told.rank};
  }
}

void Engine::run(const AskStatus& ask, Payloads& /*none*/, Reply& reply) {
  reply.status = status_rows(survey_now(commanded_job(ask.comm), Detail::brief));
}

void Engine::run(const NextCommand& next, Payloads& payloads, Reply& reply) {
  Job& job = commanded_job(next.comm);
  const Communicator& comm = comm_at(next.comm);
  const Rank from = comm.group.first + next.from;
  const Serial mark = job.wire().mark();
  if (next.outcome == Outcome::cancelled || next.error_is_verdict) {
    // Receives that a stopped command has posted would take the messages of later ones.
    for (auto& [ticket, transfer] : tickets_) {
      const bool is_open = transfer.job == &job && transfer.claim && !transfer.claim->item;
      if (is_open && !transfer.item && transfer.claim->era == job.inbox().era()) {
        transfer.claim->item.emplace().cancelled = true;
      }
    }
  }
  job.inbox().finish(next, std::move(payloads));
  job.set_master_shares_fault(false);
  if (job.is_slave()) say_ready(getpid());

  // Without a supervisor, the reply would lie still during the next command.
  const bool is_supervisor = context_.host->is_supervisor();
  const SerialRange sent = job.wire().since(mark);
  std::optional<Task> task;
  const auto has_task = [&] {
    if (is_supervisor || job.wire().undelivered(sent).empty()) task = job.inbox().take(from);
    return task.has_value();
  };
  const auto describe = [&] {
    Wait wait;
    wait.kind = WaitKind::messages;
    wait.needs = {{from, kAnyTag, comm.id, comm.group}};
    return wait;
  };
  const bool is_idle = job.is_slave() && from == 0;
  await(job, has_task, describe, is_idle ? WaitRules{Activity::idle, is_supervisor} : WaitRules{});
  reply.order = std::move(task->order);
  Item& item = reply.items.emplace_back();
  item.from = next.from;
  item.era = task->era;
  item.bytes = task->payload.size();
  item.payload = std::move(task->payload);
  item.problem = std::move(task->problem);
}

void Engine::run(const Interim& /*interim*/, Payloads& payloads, Reply& /*reply*/) {
  const Task* task = home().inbox().running();
  if (task == nullptr || !task->reply_owed) return;
  home().send(task->from, Result{task->era, Outcome::interim, 0, {}}, std::move(payloads));
  progress();
}

void Engine::run(const Leave& /*leave*/, Payloads& /*none*/, Reply& /*reply*/) {
  home().inbox().finish({}, {});
  home().roster().has_left = true;
}

}  // namespace rmpipp
