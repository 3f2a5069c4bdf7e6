// A rank that fails on its way into a collective tells the others, so that they do not wait.
#pragma once

#include <string>

#include "r/arguments/arguments.h"
#include "r/session/session.h"

namespace rmpipp::calls {

inline void forfeit(const char* call, const Peers& peers, const std::string& reason) {
  if (!peers.plain()) session::perform(call, Forfeit{peers.number(), reason});
}

// Runs `prepare`, which fills in the fingerprint and the payloads, and then the collective.
template <class Prepare>
Items join(const char* call, const Peers& peers, Prepare&& prepare) {
  Collect collect{peers.number(), {}};
  std::vector<Payload> payloads;
  try {
    prepare(collect.fingerprint, payloads);
  } catch (const Error& error) {
    forfeit(call, peers, error.what());
    throw;
  } catch (...) {
    forfeit(call, peers, "Its data could not be shipped.");
    throw;
  }
  return session::perform(call, std::move(collect), std::move(payloads));
}

inline std::vector<Payload> payloads_of(Items& items) {
  std::vector<Payload> payloads;
  payloads.reserve(items.size());
  for (Item& item : items) {
    if (!item.problem.empty()) throw Error(item.problem);
    payloads.push_back(std::move(item.payload));
  }
  return payloads;
}

}  // namespace rmpipp::calls
