#include "transport/link/supervisor_end.h"

#include <string>
#include <utility>

#include "os/child.h"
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
  Payloads payloads;
  for_each_carrier(reply, [&](auto& carrier) { payloads.push_back(std::move(carrier.payload)); });
  outgoing_.emplace(reply, payloads);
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
  if (!copy_loans() || !outgoing_->advance(conduit_.ring())) return;
  if (outgoing_->was_out_of_reach()) let_descendants_read();
  outgoing_.reset();
}

// True if it has read from R's memory and has more to read.
bool SupervisorEnd::receive() {
  if (!incoming_.accepted()) {
    if (!incoming_.accept(conduit_.ring(), request_, Sharing::none, allocate_part)) return false;
    if (is_one_of<NextCommand>(request_.action)) loans_ = incoming_.borrow();
  }
  if (incoming_.advance(conduit_.ring())) finish_request();
  return incoming_.is_fetching();
}

void SupervisorEnd::finish_request() {
  const std::optional<std::uint64_t> shortage = incoming_.shortage();
  request_.payloads = shortage ? Payloads() : incoming_.take();
  incoming_.reset();

  // Other ranks wait on these two, so the engine has to hear of them.
  complete_ = !shortage || is_one_of<NextCommand, Collect>(request_.action);
  if (complete_) return;
  const std::string problem = request_.call + "() failed: " + describe_shortage(rank_, *shortage);
  post_reply({make_fault(FaultKind::usage, problem, {rank_}), {}});
}

}  // namespace rmpipp
