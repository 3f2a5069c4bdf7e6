#include "transport/link/worker_end.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

namespace rmpipp {
namespace {

// Long enough for a reply that needs one trip to another rank.
constexpr std::chrono::microseconds kSpin{200};
// Between looks for an interrupt that came just before the sleep began.
constexpr Seconds kFirstNap = 0.1;
constexpr Seconds kLongestNap = 1;

}  // namespace

std::unique_ptr<WorkerEnd> WorkerEnd::from_environment() {
  const char* setting = std::getenv(kLinkVariable);
  if (setting == nullptr) return nullptr;
  const auto first_descriptor = static_cast<int>(std::strtol(setting, nullptr, 10));
  unsetenv(kLinkVariable);
  return std::make_unique<WorkerEnd>(Conduit::attach(first_descriptor));
}

WorkerEnd::WorkerEnd(Conduit conduit) : conduit_(std::move(conduit)) {}

Reply WorkerEnd::call(const Request& request, const Hooks& hooks) {
  if (!in_step_) throw Error(request.call + "() cannot start while another MPI call is under way.");

  OutgoingParcel outgoing(request, request.payloads);
  Ring& ring = conduit_.ring();
  in_step_ = false;
  board().abandon = false;
  while (!outgoing.advance(ring)) wait(outgoing.wants_room(), hooks);

  Reply reply;
  incoming_.reset();
  while (!incoming_.accept(ring, reply, Sharing::view, hooks.allocate)) wait(false, hooks);
  while (!incoming_.advance(ring)) {
    if (!incoming_.is_fetching()) wait(incoming_.wants_room(), hooks);
  }
  conduit_.flush();
  in_step_ = true;

  const std::optional<std::uint64_t> shortage = incoming_.shortage();
  Payloads payloads = incoming_.take();
  std::size_t next = 0;
  for_each_carrier(reply, [&](auto& carrier) {
    if (shortage) {
      carrier.problem = describe_shortage(rank(), *shortage);
    } else if (next < payloads.size()) {
      carrier.payload = std::move(payloads[next++]);
    } else {
      throw Malformed("a payload is missing");
    }
  });
  return reply;
}

void WorkerEnd::publish(const Whereabouts& where) {
  board().publish(where);
  conduit_.wake_other();
}

void WorkerEnd::wait(bool wants_room, const Hooks& hooks) {
  conduit_.flush();
  // Yielding keeps a spin harmless when ranks outnumber cores.
  const auto spin_end = std::chrono::steady_clock::now() + kSpin;
  do {
    if (conduit_.ring().ready(wants_room)) return;
    sched_yield();
  } while (std::chrono::steady_clock::now() < spin_end);

  for (Seconds nap = kFirstNap; !conduit_.ring().ready(wants_room);
       nap = std::min(nap + kFirstNap, kLongestNap)) {
    if (hooks.interrupted && hooks.interrupted() && !board().abandon.exchange(true)) {
      conduit_.wake_other();
    }
    conduit_.sleep(nap, wants_room);
  }
}

}  // namespace rmpipp
