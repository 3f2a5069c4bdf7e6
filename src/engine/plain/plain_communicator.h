#pragma once

#include "engine/messages/communicator.h"
#include "engine/plain/shadow.h"
#include "engine/waiting/door.h"

namespace rmpipp {

class PlainCommunicator final : public Communicator {
 public:
  // A peer's rank in the shadow is `shift` above its rank here.
  PlainCommunicator(const Context& context, ProgressLoop& loop, mpi::Comm handle,
                    std::weak_ptr<Shadow> shadow = {}, Rank shift = 0);

  std::unique_ptr<Transfer> send(const Send& send, Payloads payloads) override;
  std::unique_ptr<Transfer> receive(const Receive& receive) override;
  std::unique_ptr<Transfer> probe(const Probe& probe) override;
  Items collect(Fingerprint print, Payloads payloads) override;
  void forfeit(const std::string& /*reason*/) override {}
  std::shared_ptr<Communicator> derive(Fingerprint print, Rank size) override;
  [[nodiscard]] const mpi::Comm& handle() const override { return handle_; }

  // Of an intercommunicator.
  std::shared_ptr<Communicator> merge(bool high);
  void disconnect();

 private:
  [[nodiscard]] Rank rank_in(const Shadow& shadow, Rank peer) const;
  std::unique_ptr<Transfer> watch(std::unique_ptr<Transfer> plain, Rank peer, Tag tag, Deed deed);
  // Before a blocking call, to which this rank gives `bytes`.
  void await_members(const Fingerprint& print = {}, std::size_t bytes = 0);
  [[nodiscard]] Door open_door() const;

  const Context& context_;
  ProgressLoop& loop_;
  mpi::Comm handle_;
  std::weak_ptr<Shadow> shadow_;
  Rank shift_;
};

}  // namespace rmpipp
