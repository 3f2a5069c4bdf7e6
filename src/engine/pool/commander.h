// Gives commands, and waits for their replies.
#pragma once

#include <vector>

#include "engine/pool/pending_replies.h"
#include "engine/pool/supplier.h"
#include "engine/waiting/waiter.h"

namespace rmpipp {

class Commander {
 public:
  Commander(Call& call, const Membership& job, Wire& wire, const Deaths& deaths, Waiter& waiter)
      : call_(call),
        job_(job),
        wire_(wire),
        deaths_(deaths),
        waiter_(waiter),
        supplier_(job, wire, waiter) {}

  CommandId give(Group group, Command command, Payloads payloads);
  SlaveReplies await_replies(const AwaitReplies& wanted);
  void cancel(const std::vector<CommandId>& commands, Fault why);

  Supplier& supplier() { return supplier_; }

  // Completion or Want.
  void accept(Delivery& delivery);
  void review_deaths();

 private:
  [[nodiscard]] std::vector<Rank> receivers_of(Group group, std::vector<Rank> to) const;
  void await_room(const std::vector<Rank>& to, const Payloads& payloads);
  void await_all(const std::vector<CommandId>& commands);
  void await_some(const AwaitReplies& wanted);

  Call& call_;
  const Membership& job_;
  Wire& wire_;
  const Deaths& deaths_;
  Waiter& waiter_;
  PendingReplies replies_;
  Supplier supplier_;
  CommandId last_given_{};
};

}  // namespace rmpipp
