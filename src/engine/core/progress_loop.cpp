#include "engine/core/progress_loop.h"

#include <algorithm>
#include <utility>

#include "engine/core/watchdog.h"
#include "mpi/comm.h"
#include "os/doorbell.h"

namespace rmpipp {
namespace {

// A rank that takes nothing for this long does not need this one just now.
constexpr Seconds kLongestLull = 0.25;

// A sleep and a wake-up cost more than a short spin, except where the spin keeps a rank off a CPU.
constexpr Seconds kSpinAlone = 300e-6;
constexpr Seconds kSpinInCrowd = 100e-6;
// Where each rank has a CPU, a yield only delays the message that ends the wait.
constexpr Seconds kSpinWithoutYield = 50e-6;
// A rank that will be rung for wakes only to look at its clocks.
constexpr Seconds kShortestRest = 0.025;
constexpr Seconds kLongestRest = 0.1;
constexpr Seconds kLongestIdleRest = 0.25;
// Idle ranks that have to poll do so this often between them.
constexpr double kIdlePollsOnHost = 1000;
constexpr Seconds kAnnouncementsValidFor = 1;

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

void ProgressLoop::share_host(Count ranks, bool is_crowded) {
  ranks_on_host_ = std::max(ranks_on_host_, ranks);
  is_crowded_ = is_crowded_ || is_crowded;
}

// For how long an announced message has not shown; nothing if none is awaited.
std::optional<Seconds> ProgressLoop::delay_of_message() {
  Doorbell& doorbell = own_doorbell();
  const Seconds now = context_.clock.now();
  if (!announced_at_ || *announced_at_ < moved_at_) announced_at_ = now;
  if (now - *announced_at_ > kAnnouncementsValidFor) doorbell.forget_announcements();
  if (doorbell.expects_message()) return now - *announced_at_;
  announced_at_.reset();
  return std::nullopt;
}

Seconds ProgressLoop::nap_after(Seconds quiet) {
  if (const std::optional<Seconds> delay = delay_of_message()) return backoff(*delay);
  const CurrentWait* wait = context_.call.wait;
  if (wait == nullptr || wait->verdict) return backoff(quiet);
  const bool is_idle = context_.is_idle();
  const auto polls = [](const Client* client) { return client->needs_polling(); };
  if (std::none_of(clients_.begin(), clients_.end(), polls)) {
    return std::clamp(quiet / 2, kShortestRest, is_idle ? kLongestIdleRest : kLongestRest);
  }
  const Seconds turn = is_idle ? static_cast<double>(ranks_on_host_) / kIdlePollsOnHost : 0;
  return backoff(quiet, std::clamp(turn, kLongestBackoff, kLongestIdleRest));
}

void ProgressLoop::spin_for(Seconds quiet) const {
  spin(is_crowded_ || has_slaves_ || quiet > kSpinWithoutYield ? quiet : 0);
}

void ProgressLoop::pause(Seconds quiet, Seconds most) {
  if (quiet < (is_crowded_ ? kSpinInCrowd : kSpinAlone)) return spin_for(quiet);
  context_.host->sleep(std::min(nap_after(quiet), std::max(most, 1e-4)));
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
