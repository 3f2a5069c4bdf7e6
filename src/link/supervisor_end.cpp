#include "link/supervisor_end.h"

#include <new>
#include <string>
#include <utility>

#include "os/child.h"
#include "os/limits.h"
#include "os/loan.h"

namespace rmpipp {

SupervisorEnd::SupervisorEnd(Rank rank) : rank_(rank), conduit_(Conduit::create(rank)) {}

std::vector<Setting> SupervisorEnd::environment() {
  return {{kLinkVariable, std::to_string(kFirstInherited)}};
}

std::optional<Request> SupervisorEnd::poll_request() {
  pump();
  if (!complete_) return std::nullopt;
  complete_ = false;
  return std::exchange(request_, {});
}

void SupervisorEnd::post_reply(Reply reply) {
  Writer head;
  head.put(reply);
  std::vector<const Payload*> payloads;
  payloads.reserve(reply.items.size());
  for (const Item& item : reply.items) payloads.push_back(&item.payload);
  outgoing_.emplace(std::move(head), payloads);
  send();
  conduit_.flush();
}

bool SupervisorEnd::pump() {
  if (outgoing_) send();
  const bool fetched = !outgoing_ && !complete_ && receive();
  return conduit_.flush() || fetched || (outgoing_ && !loans_.empty());
}

void SupervisorEnd::sleep(Seconds duration) {
  if (complete_ || incoming_.is_fetching() || (outgoing_ && !loans_.empty())) return;
  conduit_.sleep(duration, outgoing_ ? outgoing_->wants_room() : incoming_.wants_room());
}

// True once nothing that is still wanted lies only in R.
bool SupervisorEnd::copy_loans() {
  for (; !loans_.empty(); loans_.pop_back()) {
    const std::shared_ptr<Loan> loan = loans_.back().lock();
    if (!loan || !loan->is_open()) continue;
    loan->copy_some();
    return false;
  }
  return true;
}

void SupervisorEnd::send() {
  if (!copy_loans() || !outgoing_->advance(conduit_)) return;
  if (outgoing_->was_out_of_reach()) let_descendants_read();
  outgoing_.reset();
}

// True if it has read from R's memory and has more to read.
bool SupervisorEnd::receive() {
  if (!incoming_.accepted()) {
    Reader* head = incoming_.poll_head(conduit_);
    if (head == nullptr) return false;
    head->get(request_);
    // Under a control group an allocation succeeds, and filling it gets a process killed.
    std::uint64_t total = 0;
    incoming_.accept([&total](Element element, std::size_t size) {
      total += size;
      if (size >= kLargeAllocation && !memory_has_room(total)) throw std::bad_alloc();
      return allocate_part(element, size);
    });
    if (std::holds_alternative<NextCommand>(request_.action)) loans_ = incoming_.borrow();
  }
  if (incoming_.advance(conduit_)) finish_request();
  return incoming_.is_fetching();
}

void SupervisorEnd::finish_request() {
  std::uint64_t size = 0;
  bool out_of_memory = false;
  for (IncomingParcel::Arrival& arrival : incoming_.arrivals()) {
    size += arrival.size;
    out_of_memory = out_of_memory || arrival.out_of_memory;
    request_.payloads.push_back(std::move(arrival.payload));
  }
  incoming_ = {};
  if (out_of_memory) request_.payloads.clear();

  // Other ranks wait on these two, so the engine has to hear of them.
  complete_ = !out_of_memory || std::holds_alternative<NextCommand>(request_.action) ||
              std::holds_alternative<Collect>(request_.action);
  if (!complete_) {
    Reply reply;
    reply.fault = make_fault(
        FaultKind::usage, request_.call + "() failed: " + describe_shortage(rank_, size), {rank_});
    post_reply(std::move(reply));
  }
}

}  // namespace rmpipp
