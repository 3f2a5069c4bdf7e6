// Simulated time, and processes that take turns in it on one thread.
#pragma once

#include <boost/context/fiber.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <queue>
#include <string>
#include <vector>

#include "base/units.h"

namespace rmpipp::sim {

// Unwinds a process that is killed. It is no std::exception, so the engine lets it pass.
struct Killed {};

class Process {
 public:
  struct Stack {
    const void* bottom = nullptr;
    std::size_t size = 0;
  };

  std::int32_t pid = 0;
  std::string host;
  Seconds stopped_until = 0;  // as by SIGSTOP

  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  friend class Scheduler;

  boost::context::fiber other_side_;  // the scheduler while it runs, and else the process
  Stack other_stack_;
  std::uint64_t alarm_ = 0;  // the number of the event that is to resume it
  bool is_napping_ = false;
  bool has_news_ = false;
  bool is_killed_ = false;
  bool has_ended_ = false;
};

class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { kill_all(); }

  Process& start(std::string host, Seconds delay, std::function<void()> body);
  void at(Seconds time, std::function<void()> action);
  // Until nothing is left to do, `limit` has passed, or halt() is called.
  void run(Seconds limit);
  void halt() { is_halted_ = true; }
  void kill_all();

  // For the process that runs.
  void pass(Seconds duration);
  // The same, but wake() ends it early, even if it came before.
  void nap(Seconds duration);

  void wake(Process& process);
  void kill(Process& process);

  [[nodiscard]] Seconds now() const { return now_; }
  // Null in an action.
  [[nodiscard]] Process* current() const { return current_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Process>>& processes() const {
    return processes_;
  }

 private:
  struct Event {
    Seconds time;
    std::uint64_t number;
    Process* process;  // to resume, or else
    std::size_t action;

    bool operator<(const Event& other) const {
      return std::tie(time, number) > std::tie(other.time, other.number);
    }
  };

  void set_alarm(Process& process, Seconds time);
  void resume(Process& process);

  Seconds now_ = 0;
  std::uint64_t events_made_ = 0;
  std::priority_queue<Event> events_;
  std::vector<std::function<void()>> actions_;
  std::vector<std::unique_ptr<Process>> processes_;
  Process* current_ = nullptr;
  bool is_halted_ = false;
};

}  // namespace rmpipp::sim
