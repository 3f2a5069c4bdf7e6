#include "engine/messages/transfers.h"

#include <algorithm>

#include "diagnose/explain.h"

namespace rmpipp {
namespace {

// False for kNoRank, with which a transfer is over at once.
bool check_peer(const CommInfo& info, Rank peer) {
  const Rank size = info.remote_size > 0 ? info.remote_size : info.size;
  if (peer == kNoRank || peer == kAnySource || (peer >= 0 && peer < size)) return peer != kNoRank;
  throw Error("There is no rank " + std::to_string(peer) + " in this communicator: use 0 to " +
              std::to_string(size - 1) + ".");
}

Wait describe_within(const Waiter* job, const std::vector<Transfer*>& open, Quorum quorum) {
  Wait wait;
  wait.kind = WaitKind::messages;
  wait.quorum = quorum;
  for (const Transfer* transfer : open) {
    if (transfer->waiter() == job) transfer->describe(wait);
  }
  return wait;
}

void note_polls(const std::vector<Transfer*>& open, Quorum quorum) {
  std::vector<Waiter*> noted{nullptr};
  for (const Transfer* transfer : open) {
    Waiter* job = transfer->waiter();
    if (std::find(noted.begin(), noted.end(), job) != noted.end()) continue;
    noted.emplace_back(job)->note_poll(describe_within(job, open, quorum));
  }
}

}  // namespace

std::unique_ptr<Transfer> Transfers::start(Communicator& comm, const Send& send,
                                           Payloads payloads) {
  if (!check_peer(comm.info, send.to)) return std::make_unique<Transfer>(Item{});
  if (send.to == kAnySource) throw Error("A send needs one rank, not mpi.any.source().");
  return comm.send(send, std::move(payloads));
}

std::unique_ptr<Transfer> Transfers::start(Communicator& comm, const Receive& receive) {
  if (!check_peer(comm.info, receive.from)) return std::make_unique<Transfer>(Item{});
  return comm.receive(receive);
}

void Transfers::check_deaths(const std::vector<Transfer*>& open) const {
  for (const Transfer* transfer : open) {
    if (const std::vector<Death> deaths = transfer->deaths(); !deaths.empty()) {
      throw Raised{explain_deaths(context_.call.name, deaths), {}, true};
    }
  }
}

bool Transfers::await(std::vector<Transfer*> open, Quorum quorum, Patience patience) {
  const std::size_t count = open.size();
  const auto is_met = [&] {
    const auto is_over = [](Transfer* one) { return one->is_over(); };
    open.erase(std::remove_if(open.begin(), open.end(), is_over), open.end());
    return open.empty() || (quorum != Quorum::all && open.size() < count);
  };
  if (patience != Patience::wait) {
    const bool is_done = home_.poll(is_met);
    if (is_done || patience == Patience::sweep) return is_done;
    note_polls(open, quorum);
    check_deaths(open);
    return false;
  }
  // A verdict is about one job, so a wait for all takes the jobs in turn, and plain MPI last.
  while (!is_met()) {
    const auto judged = std::find_if(open.begin(), open.end(),
                                     [](const Transfer* one) { return one->waiter() != nullptr; });
    Waiter* const turn = judged != open.end() ? (*judged)->waiter() : nullptr;
    const auto has_turn = [turn](const Transfer* one) { return one->waiter() == turn; };
    const bool has_other_way =
        quorum != Quorum::all && !std::all_of(open.begin(), open.end(), has_turn);
    some_need_polling_ = some_need_polling_ || turn == nullptr || has_other_way;
    const auto is_done = [&] {
      if (is_met()) return true;
      check_deaths(open);
      if (has_other_way) note_polls(open, quorum);
      return std::none_of(open.begin(), open.end(), has_turn);
    };
    const auto describe = [&] {
      return turn == nullptr || has_other_way ? Wait{} : describe_within(turn, open, quorum);
    };
    (turn != nullptr ? *turn : home_).await(std::cref(is_done), std::cref(describe));
  }
  return true;
}

Item Transfers::finish(Transfer& transfer) {
  try {
    if (!transfer.is_over()) await({&transfer}, Quorum::all, Patience::wait);
  } catch (const Raised&) {
    transfer.give_up();
    throw;
  }
  if (!transfer.item()->problem.empty()) throw Error(transfer.item()->problem);
  return std::move(*transfer.item());
}

Ticket Transfers::issue(std::unique_ptr<Transfer> transfer) {
  some_need_polling_ = some_need_polling_ || transfer->needs_polling();
  last_ticket_ = after(last_ticket_);
  tickets_.emplace(last_ticket_, std::move(transfer));
  return last_ticket_;
}

Items Transfers::probe(Communicator& comm, const Probe& probe) {
  if (!check_peer(comm.info, probe.from)) return {Item{}};
  const std::unique_ptr<Transfer> probing = comm.probe(probe);
  if (!await({probing.get()}, Quorum::all, probe.patience)) return {};
  return {std::move(*probing->item())};
}

Items Transfers::complete(const Complete& complete) {
  // R may die in this wait, and its tickets are then forgotten.
  std::vector<std::shared_ptr<Transfer>> held;
  std::vector<Transfer*> transfers;
  for (const Ticket ticket : complete.tickets) {
    std::shared_ptr<Transfer>& transfer = tickets_[ticket];
    if (!transfer) {
      transfer = std::make_shared<Transfer>(item_from(
          kNoRank, {},
          "The slaves were closed before this receive was completed. Wait for it first."));
      transfer->item()->cancelled = true;
    }
    transfers.push_back(held.emplace_back(transfer).get());
  }
  Items items;
  if (!await(std::move(transfers), complete.quorum, complete.patience)) return items;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (!held[i]->item() || tickets_.erase(complete.tickets[i]) == 0) continue;
    items.emplace_back(std::move(*held[i]->item())).ticket = complete.tickets[i];
    if (complete.quorum == Quorum::any) break;
  }
  return items;
}

void Transfers::cancel(const CancelTicket& cancel) {
  const auto found = tickets_.find(cancel.ticket);
  if (found == tickets_.end()) return;
  found->second->cancel();
  if (cancel.forget) tickets_.erase(found);
}

void Transfers::forget_those_in(const Waiter& job) {
  for (auto next = tickets_.begin(); next != tickets_.end();) {
    next = next->second->waiter() == &job ? tickets_.erase(next) : std::next(next);
  }
}

bool Transfers::advance() {
  if (!some_need_polling_) return false;
  bool moved = false;
  for (const auto& [ticket, transfer] : tickets_) {
    if (transfer->needs_polling() && !transfer->item()) moved = transfer->is_over() || moved;
  }
  return moved;
}

}  // namespace rmpipp
