// The values that a slave has fetched. A supervisor keeps them as they came, where no task can
// change them, and beyond the death of its R.
#pragma once

#include <map>
#include <optional>

#include "engine/pool/inbox.h"
#include "engine/waiting/waiter.h"

namespace rmpipp {

class KeptValues {
 public:
  KeptValues(const Context& context, const Membership& job, Wire& wire, Waiter& waiter)
      : context_(context), job_(job), wire_(wire), waiter_(waiter) {}

  void accept(Delivery& supplied);
  // For the command that `inbox` is running.
  Item fetch(const Fetch& wanted, const Inbox& inbox);
  void drop(const ValueName& value) { entries_.erase(value); }
  void clear() { entries_.clear(); }

 private:
  struct KeptValue {
    MapId map{};  // in which the master has vouched for it
    Digest digest = kNoDigest;
    std::optional<Payload> payload;  // else it is the shipment of that name
    std::string problem;             // why the payload did not arrive
  };

  KeptValue* find(const ValueName& value, const Inbox& inbox);

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  Waiter& waiter_;
  std::map<ValueName, KeptValue> entries_;
  std::optional<ValueName> awaited_;
  SupplyId seen_{};
};

}  // namespace rmpipp
