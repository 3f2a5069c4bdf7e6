// A slave's commands: those that wait, the one that runs, and how each ends.
#pragma once

#include <deque>
#include <optional>

#include "engine/context.h"
#include "engine/pool/journal.h"
#include "engine/transport/message.h"

namespace rmpipp {

class Inbox {
 public:
  // The running command is to stop.
  struct Stop {
    Fault fault;
    Seconds since = 0;  // by the active clock
    Seconds grace = 0;
    Outcome outcome = Outcome::cancelled;
    Count element = 0;
  };

  explicit Inbox(Job& job) : job_(job) {}

  void accept(Delivery& delivery);
  void cancel(Rank from, const Cancel& cancel);
  void close(bool finish);

  // R has ended its command and is ready for another.
  void finish(const NextCommand& report, std::vector<Payload> payloads);
  // R's next command. Its payload moves to the caller.
  std::optional<Task> take(Rank from);

  // For a supervisor.
  void time_out(Count element, Seconds limit);
  // R is gone, and the commands given so far with it. Shipments stay.
  void drop_commands();
  // R was killed for not stopping. The commands that wait go to the next R.
  void abandon_running();
  void begin_restore();

  // Of the command that runs or ran last.
  [[nodiscard]] Era era() const { return era_; }
  [[nodiscard]] const Task* running() const { return running_ ? &*running_ : nullptr; }
  [[nodiscard]] Seconds running_since() const { return running_since_; }
  [[nodiscard]] const std::optional<Stop>& stop() const { return stop_; }
  [[nodiscard]] const std::optional<SlaveError>& error() const { return error_; }
  void forget_error() { error_.reset(); }
  [[nodiscard]] bool is_restoring() const {
    return !replays_.empty() || (running_ && running_->order.replay);
  }
  [[nodiscard]] bool is_closing() const { return closing_; }
  // True if the master's last word is to close without finishing.
  [[nodiscard]] bool is_forced() const { return forced_; }

 private:
  void acknowledge(Task& shipment);
  void tell(NoticeKind kind, const std::string& message, std::vector<std::string> traceback = {});
  void report_without_reply(const NextCommand& report);
  void reply(const NextCommand& report, std::vector<Payload> payloads);
  void update_journal(const NextCommand& report);
  void order_stop(Fault fault, Seconds grace);

  Job& job_;
  std::deque<Task> queue_;
  std::deque<Task> replays_;
  std::optional<Task> running_;
  Seconds running_since_ = 0;
  std::optional<Stop> stop_;
  std::optional<SlaveError> error_;
  Journal journal_;
  Era era_{};
  Limits limits_;
  bool closing_ = false;
  bool forced_ = false;
};

}  // namespace rmpipp
