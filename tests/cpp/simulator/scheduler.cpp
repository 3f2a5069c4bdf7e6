#include "simulator/scheduler.h"

#include <cxxabi.h>

#include <cstring>
#include <utility>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

namespace rmpipp::sim {
namespace {

constexpr std::size_t kStackSize = std::size_t{512} << 10U;
// Even a process that is woken at once lets time pass.
constexpr Seconds kShortestPause = 1e-6;

Scheduler* running = nullptr;
std::vector<std::unique_ptr<std::byte[]>> spare_stacks;  // NOLINT(modernize-avoid-c-arrays)

struct StackRange {
  const void* bottom = nullptr;
  std::size_t size = 0;
} schedulers_stack;

// AddressSanitizer has to know which stack is in use.
void leave_stack([[maybe_unused]] void** saved, [[maybe_unused]] StackRange to) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(saved, to.bottom, to.size);
#endif
}

void reach_stack([[maybe_unused]] void* saved, [[maybe_unused]] StackRange& from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.size);
#endif
}

// The engine waits inside catch blocks, and C++ keeps one list of caught exceptions a thread.
void switch_context(ucontext_t& from, const ucontext_t& to, StackRange stack) {
  std::array<void*, 2> exceptions{};
  std::memcpy(exceptions.data(), abi::__cxa_get_globals(), sizeof exceptions);
  std::memset(static_cast<void*>(abi::__cxa_get_globals()), 0, sizeof exceptions);
  void* saved = nullptr;
  leave_stack(&saved, stack);
  swapcontext(&from, &to);
  StackRange left;
  reach_stack(saved, left);
  std::memcpy(static_cast<void*>(abi::__cxa_get_globals()), exceptions.data(), sizeof exceptions);
}

}  // namespace

void Scheduler::enter() {
  reach_stack(nullptr, schedulers_stack);
  Process& process = *running->current_;
  try {
    if (!process.is_killed_) process.body_();
  } catch (const Killed&) {
    // Its stack is unwound.
  }
  process.body_ = nullptr;
  process.has_ended_ = true;
  leave_stack(nullptr, schedulers_stack);
  setcontext(&running->own_context_);
}

Process& Scheduler::start(std::string host, Seconds delay, std::function<void()> body) {
  Process& process = *processes_.emplace_back(std::make_unique<Process>());
  process.pid = static_cast<std::int32_t>(processes_.size());
  process.host = std::move(host);
  process.body_ = std::move(body);
  if (spare_stacks.empty()) spare_stacks.emplace_back(new std::byte[kStackSize]);
  process.stack_ = std::move(spare_stacks.back());
  spare_stacks.pop_back();
#ifdef __SANITIZE_ADDRESS__
  __asan_unpoison_memory_region(process.stack_.get(), kStackSize);
#endif
  getcontext(&process.context_);
  process.context_.uc_stack = {process.stack_.get(), 0, kStackSize};
  makecontext(&process.context_, enter, 0);
  // Else AddressSanitizer clears its record of the whole stack at each switch.
  process.context_.uc_stack = {};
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
  running = this;
  current_ = &process;
  switch_context(own_context_, process.context_, {process.stack_.get(), kStackSize});
  current_ = nullptr;
  if (process.has_ended_) spare_stacks.push_back(std::move(process.stack_));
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
    switch_context(process.context_, own_context_, schedulers_stack);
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
