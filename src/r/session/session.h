// What the bindings use: this R process's way to its engine.
#pragma once

#include <utility>

#include "protocol/request.h"
#include "r/session/binding.h"

namespace rmpipp::session {

Reply perform_request(const char* call, Request&& request);

// Runs one operation, starting MPI if need be. `call` is the R function that the user called. A
// fault is raised as an R condition, and notices as warnings.
template <class Asked>
typename ResultOf<Asked>::type perform(const char* call, Asked action, Payloads payloads = {}) {
  Reply reply = perform_request(call, {call, {}, std::move(action), std::move(payloads), {}});
  return std::get<typename ResultOf<Asked>::type>(std::move(reply.result));
}

// Null for a number that is not in use. Starts MPI only for communicator 0. Cached, so cheap; the
// pointer holds until the next request that makes or ends a communicator.
const CommInfo* find_comm(CommNumber comm);

// The same, but a number that is not in use is an Error that says what to do.
const CommInfo& comm_info(CommNumber comm);

// For code that changes communicators without a request.
void forget_comms();

// Tells the supervisor which element of a map this slave is on (0 for none), how long that may
// take, and when its batch is overdue. It is a few stores to shared memory.
void mark_element(Count element, Seconds limit, Seconds batch_deadline = kForever);

// True in a slave's R, with a supervisor or without.
bool is_slave();

}  // namespace rmpipp::session
