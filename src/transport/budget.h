// Flow control. A rank holds no more than its budget of messages that nothing has asked for.
//
// An eighth of the budget is credit, in equal shares, with which the other ranks send small
// letters and commands unasked. Any other letter comes as an envelope, and is fetched once it is
// asked for or fits. For a command without credit, the sender first asks for room. A slave that
// has no command waiting always has room for one.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "transport/bulk_receiver.h"

namespace rmpipp {

class Budget {
 public:
  Budget(Channels& channels, Rank ranks, double bytes);
  void resize(double bytes);

  // As a sender.
  [[nodiscard]] bool has_credit(Rank to, std::uint64_t size) const;
  void spend_credit(Rank to, std::uint64_t size);
  void ask_for_room(Rank to, std::uint64_t size);
  [[nodiscard]] bool awaits_room(Rank to) const { return peers_[to].awaits_room; }
  void accept(Rank from, const Receipt& receipt);

  // As a receiver.
  Charge charge_credit(Rank from, std::uint64_t size, bool is_command);
  void admit(const std::shared_ptr<BulkReceiver>& letter);
  void accept(Rank from, const AskRoom& request);
  // Lets in what fits by now, and gives back credit.
  void advance();

  // Who waits for room, in order.
  [[nodiscard]] std::vector<Rank> held_back() const;
  [[nodiscard]] bool holds_back() const { return !waiting_.empty(); }
  // Lets in all that these ranks wait with, and leaves room for as much again as the budget.
  void give_way(const std::vector<Rank>& senders);

 private:
  struct Account {
    std::uint64_t spent = 0;  // of this rank's credit there
    std::uint64_t owed = 0;   // of its credit here
    bool awaits_room = false;
    bool is_due = false;
  };
  // A letter, or else a command.
  struct Waiting {
    Rank from;
    std::uint64_t cost;
    std::optional<std::weak_ptr<BulkReceiver>> letter;

    [[nodiscard]] bool is_void() const;
  };

  [[nodiscard]] bool fits(std::uint64_t cost) const;
  void note_due(Rank rank);
  void let_in(const Waiting& waiting);

  Channels& channels_;
  std::vector<Account> peers_;
  std::uint64_t size_ = 0;
  std::uint64_t share_ = 0;   // each rank's credit
  std::uint64_t excess_ = 0;  // held beyond the budget, since that has given way
  Holdings holdings_;
  std::list<Waiting> waiting_;
  std::vector<Rank> due_;  // whose credit runs low
};

}  // namespace rmpipp
