// One life of a slave's R, as its supervisor sees it.
#pragma once

#include <optional>

#include "engine/pool/inbox.h"
#include "os/child.h"

namespace rmpipp {

// What a supervisor can do with a process. The simulator has its own kind.
class WorkerProcess {
 public:
  // R's place in a map.
  struct Mark {
    Count element = 0;  // 0 for none
    Seconds limit = kForever;
    std::uint64_t serial = 0;  // counts the marks
    Seconds batch_deadline = kForever;
  };

  WorkerProcess() = default;
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  virtual ~WorkerProcess() = default;

  // True if bytes moved.
  virtual bool pump() = 0;
  virtual std::optional<Request> poll_request() = 0;
  virtual void post_reply(Reply reply) = 0;
  // Ends early when there is something to pump.
  virtual void sleep(Seconds duration) = 0;
  virtual bool has_abandoned_request() = 0;
  virtual Mark mark() = 0;
  // See MemoryWatch::look().
  virtual std::optional<Overflow> watch_memory(std::optional<double> limit) = 0;

  virtual std::optional<Exit> poll_exit() = 0;
  // Looks whether a signal or a debugger holds it.
  virtual bool is_stopped() = 0;
  virtual void interrupt() = 0;
  virtual void kill() = 0;

  [[nodiscard]] virtual pid_t pid() const = 0;
  // Asks R where it is. True once it has said so within the last `age`.
  virtual bool locate(Seconds age) = 0;
  virtual void describe(RankState& state, bool detailed) = 0;
  // Adds what it last used and printed.
  virtual void describe(Death& death) = 0;
};

class Worker {
 public:
  explicit Worker(std::unique_ptr<WorkerProcess> process) : process_(std::move(process)) {}

  // Moves bytes, watches R, and enforces time limits and cancellations. True if bytes moved.
  bool tend(Inbox& inbox, Seconds now, Seconds grace);
  std::optional<Request> poll_request();
  WorkerProcess& process() { return *process_; }

  bool locate(Seconds asked_at);
  void describe(RankState& state, bool detailed, Seconds now);
  [[nodiscard]] Death obituary();

  [[nodiscard]] bool has_exited() const { return exit_.has_value(); }
  // True once its exit is to be acted on.
  [[nodiscard]] bool is_dead(Seconds now) const;
  [[nodiscard]] bool was_killed_to_stop() const { return killed_to_stop_; }
  // True once R has asked for its first command.
  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  void watch_process(bool is_running, Seconds now);
  void watch_element(Inbox& inbox, Seconds now);
  void watch_memory(Inbox& inbox);
  void enforce(const Stop& stop, Seconds now);

  std::unique_ptr<WorkerProcess> process_;
  std::optional<Exit> exit_;
  bool has_started_ = false;
  bool killed_to_stop_ = false;
  Seconds born_at_ = monotonic_now();
  Seconds next_exit_check_ = 0;
  Seconds forced_at_ = kForever;  // to close
  Seconds sampled_at_ = 0;
  std::optional<Seconds> stopped_since_;
  std::optional<Seconds> next_interrupt_;
  std::uint64_t element_serial_ = 0;
  Seconds element_since_ = 0;
};

}  // namespace rmpipp
