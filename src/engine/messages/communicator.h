// What R can do on any communicator, checked or plain.
#pragma once

#include <memory>

#include "engine/messages/transfer.h"

namespace rmpipp {

class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  CommInfo info;

  // The peer is a member, or kAnySource.
  virtual std::unique_ptr<Transfer> send(const Send& send, Payloads payloads) = 0;
  virtual std::unique_ptr<Transfer> receive(const Receive& receive) = 0;
  virtual std::unique_ptr<Transfer> probe(const Probe& probe) = 0;

  virtual Items collect(Fingerprint print, Payloads payloads) = 0;
  // This rank cannot make its part in the next collective.
  virtual void forfeit(const std::string& reason) = 0;
  // All members call this. Gives a communicator of the first `size`, and null on the others.
  virtual std::shared_ptr<Communicator> derive(Fingerprint print, Rank size) = 0;

  [[nodiscard]] virtual const mpi::Comm& handle() const = 0;
};

}  // namespace rmpipp
