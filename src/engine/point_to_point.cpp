// Sends, receives, probes and waits on requests.
#include <algorithm>

#include "engine/engine.h"
#include "watch/explain.h"

namespace rmpipp {
namespace {

// A supervisor lets its R go on while this many frames wait for one receiver.
constexpr std::size_t kMostBacklog = 1024;

void check_peer(const CommInfo& info, Rank peer) {
  const Rank size = info.remote_size > 0 ? info.remote_size : info.size;
  if (peer == kNoRank || peer == kAnySource || (peer >= 0 && peer < size)) return;
  throw Error("There is no rank " + std::to_string(peer) + " in this communicator: use 0 to " +
              std::to_string(size - 1) + ".");
}

Claim claim_on(Job& job, CommId comm, Group group, Rank from, Tag tag) {
  Claim claim;
  claim.need = {from == kAnySource ? from : group.first + from, tag, comm, group};
  claim.era = job.stamp().era;
  return claim;
}

std::vector<Death> deaths_against(Job& job, const Claim& claim) {
  if (claim.need.from == kAnySource) return {};
  return job.deaths().among({claim.need.from, 1}, job.rank(), claim.era);
}

[[noreturn]] void raise_deaths(Job& job, const std::vector<Death>& deaths) {
  job.revive(deaths);
  job.set_master_shares_fault(true);
  throw Raised{explain_deaths(job.context().call, deaths), {}};
}

}  // namespace

Allocate Engine::allocator() {
  return
      [this](Element element, std::size_t size) { return context_.host->allocate(element, size); };
}

bool Engine::is_over(Transfer& transfer) {
  if (transfer.item) return true;
  if (transfer.plain) {
    if (transfer.plain->advance()) transfer.item = transfer.plain->item();
    if (transfer.job != nullptr && transfer.plain->is_matched()) transfer.job->note_plain_traffic();
  } else if (transfer.claim) {
    if (transfer.claim->item) transfer.item = std::move(transfer.claim->item);
  } else if (transfer.job->wire().undelivered(transfer.sent).empty()) {
    transfer.item.emplace().problem = transfer.job->wire().refusal(transfer.sent);
  }
  return transfer.item.has_value();
}

bool Engine::await_transfers(const std::vector<Transfer*>& transfers, Quorum quorum,
                             bool blocking) {
  std::vector<Transfer*> open = transfers;
  const auto is_met = [&] {
    open.erase(
        std::remove_if(open.begin(), open.end(), [](Transfer* one) { return is_over(*one); }),
        open.end());
    return open.empty() || (quorum != Quorum::all && open.size() < transfers.size());
  };
  if (!blocking) {
    progress();
    const bool met = is_met();
    for (const auto& job : jobs_) job->tend();
    return met;
  }
  const auto check_deaths = [&open] {
    for (const Transfer* transfer : open) {
      if (!transfer->claim) continue;
      const std::vector<Death> deaths = deaths_against(*transfer->job, *transfer->claim);
      if (!deaths.empty()) raise_deaths(*transfer->job, deaths);
    }
  };
  // A verdict is about one job, so a wait for all takes the jobs in turn, and plain MPI last.
  while (!is_met()) {
    const auto checked = std::find_if(open.begin(), open.end(),
                                      [](const Transfer* one) { return one->job != nullptr; });
    Job* const turn = checked != open.end() ? (*checked)->job : nullptr;
    const auto has_turn = [turn](const Transfer* one) { return one->job == turn; };
    const auto is_done = [&] {
      if (is_met()) return true;
      check_deaths();
      return std::none_of(open.begin(), open.end(), has_turn);
    };
    const auto describe = [&] {
      Wait wait;
      if (turn == nullptr) return wait;
      wait.kind = WaitKind::messages;
      wait.quorum = quorum;
      for (const Transfer* transfer : open) {
        if (!has_turn(transfer)) {
          if (quorum != Quorum::all) return Wait{};
        } else if (transfer->claim) {
          wait.needs.push_back(transfer->claim->need);
        } else if (transfer->plain) {
          wait.needs.push_back(transfer->peer);
          wait.deed = transfer->deed;
        } else {
          wait.kind = WaitKind::transfer;
          for (const Rank to : turn->wire().undelivered(transfer->sent)) {
            wait.needs.push_back({to, kAnyTag, {}, {}});
          }
        }
      }
      return wait;
    };
    await(turn != nullptr ? *turn : home(), is_done, describe);
  }
  return true;
}

void Engine::issue(Transfer transfer, bool blocking, Reply& reply) {
  if (!blocking) {
    has_plain_tickets_ = has_plain_tickets_ || transfer.plain;
    reply.ticket = Ticket{++tickets_issued_};
    tickets_.emplace(reply.ticket, std::move(transfer));
    return;
  }
  try {
    await_transfers({&transfer}, Quorum::all, true);
  } catch (const Raised&) {
    // A message that came together with the fault stays to be read.
    if (transfer.claim && transfer.claim->item && transfer.claim->item->problem.empty()) {
      Item& item = *transfer.claim->item;
      const Need& need = transfer.claim->need;
      transfer.job->mailbox().put_back({need.group.first + item.from,
                                        item.tag,
                                        need.comm,
                                        transfer.claim->era,
                                        0,
                                        std::move(item.payload),
                                        {}});
    }
    if (transfer.plain && !transfer.plain->cancel()) orphans_.push_back(std::move(transfer.plain));
    throw;
  }
  if (!transfer.item->problem.empty()) throw Error(transfer.item->problem);
  home().inbox().forget_error();
  reply.items.push_back(std::move(*transfer.item));
}

void Engine::run(const Send& send, Payloads& payloads, Reply& reply) {
  Communicator& comm = comm_at(send.comm);
  check_peer(comm.info, send.to);
  if (send.to == kAnySource) throw Error("A send needs one rank, not mpi.any.source().");
  Transfer transfer;
  transfer.job = comm.job;
  if (send.to == kNoRank) {
    transfer.item.emplace();
  } else if (comm.job == nullptr) {
    transfer.plain = PlainTransfer::send(comm.plain.get(), send, std::move(payloads.at(0)));
    transfer.job = comm.shadow.job;
    transfer.peer = comm.shadow.need(send.to, send.tag);
    transfer.deed = Deed::receive;
    if (transfer.job != nullptr) transfer.job->note_plain_traffic();
  } else {
    Wire& wire = comm.job->wire();
    const Rank to = comm.group.first + send.to;
    const bool is_small = parts_to_offer(payloads).empty();
    const Serial mark = wire.mark();
    comm.job->send(to, Letter{comm.id, send.tag}, std::move(payloads));
    transfer.sent = wire.since(mark);
    if (context_.host->is_supervisor() && is_small && wire.backlog(to) < kMostBacklog) {
      transfer.item.emplace();
    }
  }
  issue(std::move(transfer), send.blocking, reply);
  reply.items.clear();
}

void Engine::run(const Receive& receive, Payloads& /*none*/, Reply& reply) {
  Communicator& comm = comm_at(receive.comm);
  check_peer(comm.info, receive.from);
  Transfer transfer;
  transfer.job = comm.job;
  if (receive.from == kNoRank) {
    transfer.item.emplace();
  } else if (comm.job == nullptr) {
    transfer.plain = PlainTransfer::receive(comm.plain.get(), receive, allocator());
    transfer.job = comm.shadow.job;
    transfer.peer = comm.shadow.need(receive.from, receive.tag);
  } else {
    transfer.claim = std::make_shared<Claim>(
        claim_on(*comm.job, comm.id, comm.group, receive.from, receive.tag));
    transfer.claim->expected = receive.expected;
    transfer.claim->capacity = receive.capacity;
    comm.job->mailbox().post(transfer.claim);
  }
  issue(std::move(transfer), receive.blocking, reply);
}

void Engine::run(const Probe& probe, Payloads& /*none*/, Reply& reply) {
  Communicator& comm = comm_at(probe.comm);
  check_peer(comm.info, probe.from);
  if (probe.from == kNoRank) return reply.items.push_back({});
  Job* const watching = comm.job != nullptr ? comm.job : comm.shadow.job;
  Job& job = watching != nullptr ? *watching : home();
  const Claim claim = claim_on(job, comm.id, comm.group, probe.from, probe.tag);
  std::optional<Item> item;
  const auto is_found = [&] {
    item = comm.job != nullptr ? job.mailbox().peek(claim) : plain_probe(comm.plain.get(), probe);
    if (item || comm.job == nullptr) return item.has_value();
    if (const auto deaths = deaths_against(job, claim); !deaths.empty()) raise_deaths(job, deaths);
    return false;
  };
  const auto describe = [&] {
    Wait wait;
    if (watching == nullptr) return wait;
    wait.kind = WaitKind::messages;
    wait.needs = {comm.job != nullptr ? claim.need : comm.shadow.need(probe.from, probe.tag)};
    return wait;
  };
  await(job, is_found, describe,
        probe.blocking ? WaitRules{} : WaitRules{Activity::running, false, 0});
  if (item) reply.items.push_back(std::move(*item));
}

void Engine::run(const Complete& complete, Payloads& /*none*/, Reply& reply) {
  std::vector<Transfer*> transfers;
  for (const Ticket ticket : complete.tickets) {
    const auto [transfer, was_dropped] = tickets_.try_emplace(ticket);
    if (was_dropped) {
      Item& item = transfer->second.item.emplace();
      item.cancelled = true;
      item.problem = "The slaves were closed before this receive was completed. Wait for it first.";
    }
    transfers.push_back(&transfer->second);
  }
  if (!await_transfers(transfers, complete.quorum, complete.blocking)) return;
  for (const Ticket ticket : complete.tickets) {
    const auto transfer = tickets_.find(ticket);
    if (transfer == tickets_.end() || !transfer->second.item) continue;
    reply.items.emplace_back(std::move(*transfer->second.item)).ticket = ticket;
    tickets_.erase(transfer);
    if (complete.quorum == Quorum::any) break;
  }
}

void Engine::run(const CancelTicket& cancel, Payloads& /*none*/, Reply& /*reply*/) {
  const auto found = tickets_.find(cancel.ticket);
  if (found == tickets_.end()) return;
  Transfer& transfer = found->second;
  if (transfer.claim && !transfer.claim->item) transfer.claim->item.emplace().cancelled = true;
  if (transfer.plain && !transfer.item) transfer.plain->cancel();
  if (!cancel.forget) return;
  if (transfer.plain && !is_over(transfer)) orphans_.push_back(std::move(transfer.plain));
  tickets_.erase(found);
}

}  // namespace rmpipp
