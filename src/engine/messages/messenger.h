// Starts the sends, receives and probes of one job.
#pragma once

#include <memory>

#include "engine/messages/mailbox.h"
#include "engine/messages/transfer.h"

namespace rmpipp {

class Messenger {
 public:
  Messenger(const Context& context, const Membership& job, Wire& wire, const Deaths& deaths,
            Mailbox& mailbox, Waiter& waiter)
      : context_(context),
        job_(job),
        wire_(wire),
        deaths_(deaths),
        mailbox_(mailbox),
        waiter_(waiter) {}

  std::unique_ptr<Transfer> send(CommId comm, Group group, const Send& send, Payloads payloads);
  std::unique_ptr<Transfer> receive(CommId comm, Group group, const Receive& receive);
  std::unique_ptr<Transfer> probe(CommId comm, Group group, const Probe& probe);

 private:
  class Sending;
  class Claiming;

  [[nodiscard]] Claim claim_on(CommId comm, Group group, Rank from, Tag tag) const;

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  const Deaths& deaths_;
  Mailbox& mailbox_;
  Waiter& waiter_;
};

}  // namespace rmpipp
