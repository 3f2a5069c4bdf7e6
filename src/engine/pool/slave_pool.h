// A slave's life in its master's pools: being called in, taking commands, dying, and leaving.
#pragma once

#include <optional>

#include "engine/messages/mailbox.h"
#include "engine/pool/inbox.h"
#include "engine/pool/kept_values.h"
#include "engine/waiting/waiter.h"

namespace rmpipp {

class SlavePool {
 public:
  SlavePool(Context& context, const Membership& job, Wire& wire, Deaths& deaths, Mailbox& mailbox,
            Waiter& waiter);

  // Open, Directive, Supplied, Cancel or Close.
  void accept(Delivery& delivery);

  // Waits to be called into a pool. Nothing if `is_dismissed` first.
  std::optional<Open> await_invitation(const Condition& is_dismissed);
  void say_ready(std::int32_t pid, std::optional<Death> failure = {});
  [[nodiscard]] bool has_said_ready() const { return has_said_ready_; }
  Task next_command(CommId comm, Group group, const NextCommand& report, Payloads payloads);
  Item fetch(const Fetch& wanted) { return kept_.fetch(wanted, *inbox_); }
  // The slave's loop has ended, so the end of its R is no death.
  void leave_loop();
  [[nodiscard]] bool has_left_loop() const { return has_left_loop_; }
  // Waits for the master's close, and answers it.
  void leave();

  // For a supervisor.
  void on_worker_death(const Death& death);
  // R was killed for not stopping, which is no death to its master.
  void on_worker_replaced(const Death& death);
  [[nodiscard]] bool is_dead() const { return deaths_.is_pending(job_.rank); }
  void tell_master(Notice notice) { wire_.send(0, News{std::move(notice)}); }

  Inbox& inbox() { return *inbox_; }
  // Adds the running command, and whether this slave has left.
  void describe(RankState& state) const;

 private:
  Context& context_;
  const Membership& job_;
  Wire& wire_;
  Deaths& deaths_;
  Mailbox& mailbox_;
  Waiter& waiter_;
  std::optional<Inbox> inbox_;      // a new one for each pool
  std::optional<Open> invitation_;  // not yet followed
  KeptValues kept_;
  bool has_said_ready_ = false;
  bool has_left_loop_ = false;
};

}  // namespace rmpipp
