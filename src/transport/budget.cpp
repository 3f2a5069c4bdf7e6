#include "transport/budget.h"

#include <algorithm>

namespace rmpipp {
namespace {

constexpr std::uint64_t kCreditDivisor = 8;
// Bounds the work of one turn.
constexpr int kMostPassedOver = 64;

// Even an empty message takes memory.
std::uint64_t cost_of(std::uint64_t size) { return size + 512; }

}  // namespace

Budget::Budget(Channels& channels, Rank ranks, double bytes) : channels_(channels), peers_(ranks) {
  resize(bytes);
}

void Budget::resize(double bytes) {
  const auto size = static_cast<std::uint64_t>(std::min(bytes, 0x1p60));
  if (std::exchange(size_, size) == size) return;
  share_ = size / kCreditDivisor / peers_.size();
  holdings_.has_changed = true;
}

bool Budget::has_credit(Rank to, std::uint64_t size) const {
  return peers_[to].spent + cost_of(size) <= share_;
}

void Budget::spend_credit(Rank to, std::uint64_t size) { peers_[to].spent += cost_of(size); }

void Budget::ask_for_room(Rank to, std::uint64_t size) {
  if (!std::exchange(peers_[to].awaits_room, true)) channels_.tell(to, AskRoom{size});
}

void Budget::accept(Rank from, const Receipt& receipt) {
  Account& peer = peers_[from];
  peer.spent -= std::min(peer.spent, receipt.credit);
  if (receipt.has_room) peer.awaits_room = false;
}

void Budget::note_due(Rank rank) {
  if (peers_[rank].owed > 0 && !std::exchange(peers_[rank].is_due, true)) due_.push_back(rank);
}

Charge Budget::charge_credit(Rank from, std::uint64_t size, bool is_command) {
  peers_[from].owed += cost_of(size);
  if (peers_[from].owed >= share_ / 2) note_due(from);
  return {holdings_, cost_of(size), is_command};
}

void Budget::admit(const std::shared_ptr<BulkReceiver>& letter) {
  waiting_.push_back({letter->origin(), cost_of(letter->size()), letter});
  note_due(letter->origin());
  holdings_.has_changed = true;
}

void Budget::accept(Rank from, const AskRoom& request) {
  waiting_.push_front({from, cost_of(request.bytes), std::nullopt});
  note_due(from);
  holdings_.has_changed = true;
}

bool Budget::Waiting::is_void() const {
  if (!letter) return false;
  const std::shared_ptr<BulkReceiver> offered = letter->lock();
  return !offered || offered->is_started();
}

bool Budget::fits(std::uint64_t cost) const {
  return holdings_.bytes + cost <= size_ - size_ / kCreditDivisor + excess_;
}

void Budget::let_in(const Waiting& waiting) {
  if (waiting.letter) return waiting.letter->lock()->start({holdings_, waiting.cost, false});
  channels_.tell(waiting.from, Receipt{0, true});
}

void Budget::advance() {
  while (!waiting_.empty() && waiting_.front().is_void()) waiting_.pop_front();
  excess_ = std::min(excess_, holdings_.bytes);
  for (; !due_.empty() && fits(0); due_.pop_back()) {
    Account& peer = peers_[due_.back()];
    peer.is_due = false;
    channels_.tell(due_.back(), Receipt{std::exchange(peer.owed, 0), false});
  }
  if (!std::exchange(holdings_.has_changed, false)) return;
  int passed_over = 0;
  for (auto next = waiting_.begin(); next != waiting_.end() && passed_over < kMostPassedOver;) {
    const bool is_void = next->is_void();
    if (is_void || fits(next->cost) || (!next->letter && holdings_.commands == 0)) {
      if (!is_void) let_in(*next);
      next = waiting_.erase(next);
    } else {
      ++passed_over;
      ++next;
    }
  }
}

std::vector<Rank> Budget::held_back() const {
  std::vector<Rank> ranks;
  for (const Waiting& waiting : waiting_) {
    if (!waiting.is_void()) ranks.push_back(waiting.from);
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

void Budget::give_way(const std::vector<Rank>& senders) {
  waiting_.remove_if([&](const Waiting& waiting) {
    if (!std::binary_search(senders.begin(), senders.end(), waiting.from)) return false;
    if (!waiting.is_void()) let_in(waiting);
    return true;
  });
  excess_ = holdings_.bytes;
  holdings_.has_changed = true;
}

}  // namespace rmpipp
