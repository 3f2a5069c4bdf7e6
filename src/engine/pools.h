// Opens and closes pools: the job of each, its communicators and its tickets.
#pragma once

#include <optional>

#include "engine/communicators.h"
#include "engine/jobs.h"
#include "engine/messages/transfers.h"

namespace rmpipp {

class Pools {
 public:
  Pools(Jobs& jobs, Communicators& comms, Transfers& transfers)
      : jobs_(jobs), comms_(comms), transfers_(transfers) {}

  // On a master.
  PoolOpened open(const OpenPool& wanted);
  PoolClosed close(CommNumber comm);
  void close_all(bool finish);

  // On every rank of communicator 0.
  void adopt();

  // A slave waits to be called into a pool, and joins it. Nothing once the master has gone.
  std::optional<Open> join();
  void leave();

 private:
  void add(CommNumber number, Job& job, const Open& open);
  void remove(Job& job);
  PoolClosed close(Job& job, bool finish);

  Jobs& jobs_;
  Communicators& comms_;
  Transfers& transfers_;
};

}  // namespace rmpipp
