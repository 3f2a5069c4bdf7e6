// The point-to-point requests, and the tickets of those that do not block.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/messages/communicator.h"

namespace rmpipp {

class Transfers final : public ProgressLoop::Client {
 public:
  // A wait that no job can judge runs in `home`.
  Transfers(Context& context, ProgressLoop& loop, Waiter& home)
      : Client(loop), context_(context), home_(home) {}

  static std::unique_ptr<Transfer> start(Communicator& comm, const Send& send, Payloads payloads);
  static std::unique_ptr<Transfer> start(Communicator& comm, const Receive& receive);
  // Waits for it. A problem is an Error.
  Item finish(Transfer& transfer);
  Ticket issue(std::unique_ptr<Transfer> transfer);

  Items probe(Communicator& comm, const Probe& probe);
  Items complete(const Complete& complete);
  void cancel(const CancelTicket& cancel);

  void forget_all() { tickets_.clear(); }
  void forget_those_in(const Waiter& job);

  bool advance() override;
  [[nodiscard]] bool needs_polling() const override { return some_need_polling_; }

 private:
  bool await(std::vector<Transfer*> open, Quorum quorum, Patience patience);
  void check_deaths(const std::vector<Transfer*>& open) const;

  Context& context_;
  Waiter& home_;
  std::map<Ticket, std::shared_ptr<Transfer>> tickets_;
  Ticket last_ticket_{};
  bool some_need_polling_ = false;
};

}  // namespace rmpipp
