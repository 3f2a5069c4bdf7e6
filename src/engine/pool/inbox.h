// A slave's commands: those that wait, the one that runs, and how each ends.
#pragma once

#include <deque>
#include <optional>

#include "engine/core/context.h"
#include "engine/core/deaths.h"
#include "engine/pool/journal.h"

namespace rmpipp {

class Inbox {
 public:
  Inbox(Context& context, const Membership& job, Wire& wire, const Deaths& deaths)
      : context_(context), stop_(context.stop), job_(job), wire_(wire), deaths_(deaths) {}

  void accept(Delivery& directive);
  void cancel(Rank from, const Cancel& cancel);
  void close(bool finish);

  // R has ended its command and is ready for another.
  void finish(const NextCommand& report, Payloads payloads);
  // R's next command.
  std::optional<Task> take(Rank from);
  void send_interim(Payloads payloads);
  // The batch's time is up while R is on `element`, so its master may give the rest to others.
  void report_overdue(Count element);
  // A request of the running command has ended so.
  void note_fault(const Raised& raised);
  void note_exchange() { error_.reset(); }

  // For a supervisor.
  void time_out(Count element, Seconds limit);
  // R is being killed for its memory.
  void evict(Count element, Overflow overflow);
  // R is gone, and the commands given so far with it. Shipments stay.
  void drop_commands();
  // R was killed for not stopping. The commands that wait go to the next R.
  void abandon_running();
  void begin_restore() { replays_ = journal_.replay(limits_); }

  [[nodiscard]] const Task* running() const { return running_ ? &running_->task : nullptr; }
  // As it was last shipped, if a supervisor has that.
  [[nodiscard]] const Payload* shipment(const std::string& name) const {
    return journal_.shipment(name);
  }
  [[nodiscard]] Seconds running_since() const { return running_since_; }
  [[nodiscard]] const std::optional<Stop>& stop() const { return stop_; }
  [[nodiscard]] const std::optional<SlaveError>& error() const { return error_; }
  [[nodiscard]] bool is_restoring() const {
    return !replays_.empty() || (running_ && running_->task.order.replay);
  }
  [[nodiscard]] bool is_closing() const { return closing_; }
  // True if the master's last word is to close without finishing.
  [[nodiscard]] bool is_forced() const { return forced_; }

 private:
  struct QueuedTask {
    Task task;
    bool reply_owed = false;
    Charge charge{};  // while it waits

    [[nodiscard]] bool is_shipment() const { return task.order.is_shipment(); }
  };

  void tell(NoticeKind kind, const std::string& message, std::vector<std::string> traceback = {});
  void report_without_reply(const NextCommand& report);
  void reply(Outcome outcome, Payloads payloads);
  void update_journal(const NextCommand& report);
  void order_stop(Fault fault, Seconds grace);
  void end_running();

  const Context& context_;
  std::optional<Stop>& stop_;
  const Membership& job_;
  Wire& wire_;
  const Deaths& deaths_;
  std::deque<QueuedTask> queue_;
  std::deque<Task> replays_;
  std::optional<QueuedTask> running_;
  Seconds running_since_ = 0;
  std::optional<SlaveError> error_;
  Journal journal_;
  Limits limits_;
  bool master_knows_fault_ = false;  // the running command's last
  bool is_overdue_ = false;
  bool closing_ = false;
  bool forced_ = false;
};

}  // namespace rmpipp
