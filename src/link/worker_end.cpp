#include "link/worker_end.h"

#include <sched.h>

#include <chrono>
#include <cstdlib>
#include <utility>

namespace rmpipp {
namespace {

// Long enough for a reply that needs one trip to another rank.
constexpr std::chrono::microseconds kSpin{200};
// Between looks for an interrupt that came just before the sleep began.
constexpr Seconds kNap = 0.1;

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

  Writer head;
  head.put(request);
  std::vector<const Payload*> payloads;
  payloads.reserve(request.payloads.size());
  for (const Payload& payload : request.payloads) payloads.push_back(&payload);
  OutgoingParcel outgoing(std::move(head), payloads);

  in_step_ = false;
  board().abandon = false;
  while (!outgoing.advance(conduit_)) wait(outgoing.wants_room(), hooks);

  IncomingParcel incoming;
  Reader* reader = nullptr;
  while ((reader = incoming.poll_head(conduit_)) == nullptr) wait(false, hooks);
  auto reply = reader->get<Reply>();
  incoming.accept(hooks.allocate ? hooks.allocate : allocate_part);
  while (!incoming.advance(conduit_)) {
    if (!incoming.is_fetching()) wait(incoming.wants_room(), hooks);
  }
  conduit_.flush();
  in_step_ = true;

  incoming.rethrow();
  if (incoming.arrivals().size() != reply.items.size()) throw Malformed("an item has no payload");
  auto item = reply.items.begin();
  for (IncomingParcel::Arrival& arrival : incoming.arrivals()) {
    if (arrival.out_of_memory) item->problem = describe_shortage(rank(), arrival.size);
    (item++)->payload = std::move(arrival.payload);
  }
  return reply;
}

void WorkerEnd::wait(bool wants_room, const Hooks& hooks) {
  conduit_.flush();
  // Yielding keeps a spin harmless when ranks outnumber cores.
  const auto spin_end = std::chrono::steady_clock::now() + kSpin;
  do {
    if (conduit_.ready(wants_room)) return;
    sched_yield();
  } while (std::chrono::steady_clock::now() < spin_end);

  while (!conduit_.ready(wants_room)) {
    if (hooks.interrupted && hooks.interrupted() && !board().abandon.exchange(true)) {
      conduit_.wake_other();
    }
    conduit_.sleep(kNap, wants_room);
  }
}

}  // namespace rmpipp
