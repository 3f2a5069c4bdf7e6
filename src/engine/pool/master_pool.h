// A master's side of the life of its pools: calling the slaves in, watching them, and closing them.
#pragma once

#include <optional>
#include <set>

#include "engine/messages/mailbox.h"
#include "engine/pool/neighbours.h"
#include "engine/waiting/waiter.h"

namespace rmpipp {

class MasterPool {
 public:
  MasterPool(Context& context, Membership& job, Wire& wire, Deaths& deaths, Mailbox& mailbox,
             Detector& detector, Waiter& waiter);

  // Ready, News or Closed.
  void accept(Delivery& delivery);
  void look_for_lost_ranks();
  void note_fault() { has_seen_fault_ = true; }

  Open invite(const OpenPool& wanted);
  // Until every slave's R has started.
  void await_ready();

  struct Closing {
    PoolClosed closed;
    std::optional<Raised> failure;  // of the wait for the commands
  };
  // With `finish`, the commands that are queued run first. The slaves end even if that fails.
  Closing close(bool finish);

 private:
  [[nodiscard]] std::vector<Rank> absent_from(const std::set<Rank>& present) const;
  void await_close();

  Context& context_;
  Membership& job_;
  Wire& wire_;
  Deaths& deaths_;
  Mailbox& mailbox_;
  Detector& detector_;
  Waiter& waiter_;
  Neighbours neighbours_;
  std::set<Rank> ready_;
  std::vector<Death> failed_starts_;
  std::set<Rank> closed_;
  bool has_seen_fault_ = false;
};

}  // namespace rmpipp
