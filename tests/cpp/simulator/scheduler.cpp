#include "simulator/scheduler.h"

#include <cxxabi.h>

#include <array>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>
#include <utility>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

namespace rmpipp::sim {
namespace {

using boost::context::fiber;

// SharedFile::fill_page() alone takes a quarter of this.
constexpr std::size_t kStackSize = std::size_t{1} << 20U;
// Even a process that is woken at once lets time pass.
constexpr Seconds kShortestPause = 1e-6;

// AddressSanitizer has to know which stack is in use. `other` is the one that is not.
void leave_stack([[maybe_unused]] void** saved, [[maybe_unused]] Process::Stack other) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(saved, other.bottom, other.size);
#endif
}

void reach_stack([[maybe_unused]] void* saved, [[maybe_unused]] Process::Stack& other) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(saved, &other.bottom, &other.size);
#endif
}

// The engine waits inside catch blocks, and C++ keeps one list of caught exceptions a thread.
void switch_to(fiber& other_side, Process::Stack& other_stack) {
  std::array<void*, 2> exceptions{};
  void* const list = abi::__cxa_get_globals();
  std::memcpy(exceptions.data(), list, sizeof exceptions);
  std::memset(list, 0, sizeof exceptions);
  void* saved = nullptr;
  leave_stack(&saved, other_stack);
  other_side = std::move(other_side).resume();
  reach_stack(saved, other_stack);
  std::memcpy(list, exceptions.data(), sizeof exceptions);
}

}  // namespace

Process& Scheduler::start(std::string host, Seconds delay, std::function<void()> body) {
  static boost::context::pooled_fixedsize_stack stacks(kStackSize);
  Process& process = *processes_.emplace_back(std::make_unique<Process>());
  process.pid = static_cast<std::int32_t>(processes_.size());
  process.host = std::move(host);
  auto run = [&process, body = std::move(body)](fiber&& scheduler) {
    reach_stack(nullptr, process.other_stack_);
    process.other_side_ = std::move(scheduler);
    try {
      if (!process.is_killed_) body();
    } catch (const Killed&) {
      // Its stack is unwound.
    }
    process.has_ended_ = true;
    leave_stack(nullptr, process.other_stack_);
    return std::move(process.other_side_);
  };
  const boost::context::stack_context stack = stacks.allocate();
  process.other_stack_ = {static_cast<std::byte*>(stack.sp) - stack.size, stack.size};
#ifdef __SANITIZE_ADDRESS__
  __asan_unpoison_memory_region(process.other_stack_.bottom, stack.size);
#endif
  process.other_side_ =
      fiber(std::allocator_arg, {stack.sp, stack.size, stack}, stacks, std::move(run));
  set_alarm(process, now_ + delay);
  return process;
}

void Scheduler::at(Seconds time, std::function<void()> action) {
  events_.push({time, ++events_made_, nullptr, actions_.size()});
  actions_.push_back(std::move(action));
}

void Scheduler::set_alarm(Process& process, Seconds time) {
  process.alarm_ = ++events_made_;
  if (time < kForever) events_.push({time, process.alarm_, &process, 0});
}

void Scheduler::resume(Process& process) {
  current_ = &process;
  switch_to(process.other_side_, process.other_stack_);
  current_ = nullptr;
}

void Scheduler::run(Seconds limit) {
  while (!events_.empty() && events_.top().time <= limit && !is_halted_) {
    const Event event = events_.top();
    events_.pop();
    Process* process = event.process;
    if (process != nullptr && (process->alarm_ != event.number || process->has_ended_)) continue;
    now_ = event.time;
    if (process == nullptr) {
      std::exchange(actions_[event.action], nullptr)();
    } else if (process->stopped_until > now_ && !process->is_killed_) {
      process->is_napping_ = false;
      set_alarm(*process, process->stopped_until);
    } else {
      resume(*process);
    }
  }
}

void Scheduler::kill_all() {
  // Children first, since they refer to their parents.
  for (std::size_t i = processes_.size(); i-- > 0;) {
    processes_[i]->is_killed_ = true;
    if (!processes_[i]->has_ended_) resume(*processes_[i]);
  }
}

void Scheduler::pass(Seconds duration) {
  Process& process = *current_;
  if (!process.is_killed_) {
    set_alarm(process, now_ + std::max(duration, kShortestPause));
    switch_to(process.other_side_, process.other_stack_);
  }
  if (process.is_killed_) throw Killed{};
}

void Scheduler::nap(Seconds duration) {
  Process& process = *current_;
  process.is_napping_ = !process.has_news_;
  pass(process.has_news_ ? 0 : duration);
  process.is_napping_ = process.has_news_ = false;
}

void Scheduler::wake(Process& process) {
  process.has_news_ = true;
  if (std::exchange(process.is_napping_, false)) set_alarm(process, now_ + kShortestPause);
}

void Scheduler::kill(Process& process) {
  process.is_killed_ = true;
  set_alarm(process, now_);
}

}  // namespace rmpipp::sim
