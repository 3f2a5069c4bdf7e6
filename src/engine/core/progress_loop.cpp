#include "engine/core/progress_loop.h"

#include <algorithm>
#include <utility>

#include "engine/core/watchdog.h"
#include "mpi/comm.h"

namespace rmpipp {
namespace {

// A rank that takes nothing for this long does not need this one just now.
constexpr Seconds kLongestLull = 0.25;

class WaitScope {
 public:
  WaitScope(Call& call, CurrentWait& wait) : call_(call), outer_(std::exchange(call.wait, &wait)) {
    watchdog::note_waiting(true);
  }
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    call_.wait = outer_;
    watchdog::note_waiting(outer_ != nullptr);
  }

 private:
  Call& call_;
  CurrentWait* outer_;
};

}  // namespace

ProgressLoop::Client::Client(ProgressLoop& loop) : loop_(loop) { loop.clients_.push_back(this); }

ProgressLoop::Client::~Client() {
  loop_.clients_.erase(std::find(loop_.clients_.begin(), loop_.clients_.end(), this));
}

bool ProgressLoop::advance() {
  bool moved = context_.host->tend();
  for (Client* client : clients_) moved = client->advance() || moved;
  mpi::tend_abandoned();
  if (moved) moved_at_ = context_.clock.now();
  return moved;
}

void ProgressLoop::tend() {
  for (Client* client : clients_) client->tend();
}

void ProgressLoop::pause(Seconds quiet, Seconds most) {
  const Seconds duration = backoff(quiet);
  duration > 0 ? context_.host->sleep(std::min(duration, std::max(most, 1e-4))) : spin(quiet);
}

bool ProgressLoop::run(CurrentWait& wait, const Condition& done, const std::function<void()>& check,
                       Seconds patience) {
  const WaitScope scope(context_.call, wait);
  const Seconds start = context_.clock.tick();
  for (Seconds now = start;;) {
    const bool moved = advance();
    if (!wait.verdict && done()) return true;
    if (moved) now = moved_at_ = context_.clock.tick();
    tend();
    check();
    const Seconds left = start + patience - now;
    if (left <= 0 && !wait.verdict) return false;
    if (moved) continue;
    pause(now - std::max(start, moved_at_), left);
    context_.call.waited += context_.clock.tick() - now;
    now = context_.clock.now();
  }
}

void ProgressLoop::serve_others() {
  const auto is_needed = [](const Client* client) { return client->is_needed(); };
  while (std::any_of(clients_.begin(), clients_.end(), is_needed)) {
    context_.clock.tick();
    if (advance()) continue;
    if (quiet() >= kLongestLull) return;
    pause(quiet(), kLongestLull);
  }
}

}  // namespace rmpipp
