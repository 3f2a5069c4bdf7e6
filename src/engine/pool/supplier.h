// A master's side of the values that slaves fetch: who waits for one, and who holds which.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "engine/waiting/waiter.h"

namespace rmpipp {

class Supplier {
 public:
  Supplier(const Membership& job, Wire& wire, Waiter& waiter)
      : job_(job), wire_(wire), waiter_(waiter) {}

  void accept(Want want);
  // Wants that only R can meet.
  [[nodiscard]] bool has_want() const { return !wants_.empty(); }
  Want take_want();

  Recipients supply(Group group, const Supply& supply, Payloads payloads);
  void discard(const ValueName& value);
  // The slaves keep nothing beyond their pool.
  void clear();

 private:
  struct Holding {
    MapId map{};  // in which the value last had this digest
    Digest digest = kNoDigest;
    int sendings = 0;                    // in that map
    std::map<Rank, SupplyId> holders{};  // with the last word that each has had of it
    SupplyId first{};                    // of that map
  };

  bool try_to_meet(const Want& want);
  [[nodiscard]] std::vector<Rank> receivers_for(Rank asker, Group group,
                                                const Holding& record) const;

  const Membership& job_;
  Wire& wire_;
  Waiter& waiter_;
  std::deque<Want> wants_;
  std::map<ValueName, Holding> records_;
  SupplyId last_{};
};

}  // namespace rmpipp
