// A communicator within a job, with an agreement before each collective and a detector behind
// each wait.
#pragma once

#include "engine/collective/collectives.h"
#include "engine/messages/communicator.h"
#include "engine/messages/messenger.h"

namespace rmpipp {

class CheckedCommunicator final : public Communicator {
 public:
  struct Services {
    const Membership& job;
    Mailbox& mailbox;
    Messenger& messenger;
    Collectives& collectives;
  };

  CheckedCommunicator(Services services, Participant& own);
  CheckedCommunicator(const CheckedCommunicator&) = delete;
  CheckedCommunicator& operator=(const CheckedCommunicator&) = delete;
  ~CheckedCommunicator() override;

  std::unique_ptr<Transfer> send(const Send& send, Payloads payloads) override {
    return services_.messenger.send(id_, group(), send, std::move(payloads));
  }
  std::unique_ptr<Transfer> receive(const Receive& receive) override {
    return services_.messenger.receive(id_, group(), receive);
  }
  std::unique_ptr<Transfer> probe(const Probe& probe) override {
    return services_.messenger.probe(id_, group(), probe);
  }
  Items collect(Fingerprint print, Payloads payloads) override {
    return services_.collectives.collect(own_, std::move(print), std::move(payloads));
  }
  void forfeit(const std::string& reason) override { services_.collectives.forfeit(own_, reason); }
  std::shared_ptr<Communicator> derive(Fingerprint print, Rank size) override;
  [[nodiscard]] const mpi::Comm& handle() const override { return own_.handle(); }

  [[nodiscard]] CommId id() const { return id_; }
  [[nodiscard]] Group group() const { return own_.group(); }

 private:
  Services services_;
  CommId id_;
  Participant& own_;
};

}  // namespace rmpipp
