#include "r/arguments/requests.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "r/session/session.h"

namespace rmpipp::calls {
namespace {

struct Filed {
  std::optional<RequestNumber> number;
  std::optional<Buffer> buffer;
  Rcpp::RObject kept;  // what the buffer describes
};

struct Tables {
  std::map<RequestNumber, Ticket> tickets;
  std::map<Ticket, Filed> operations;
  std::unordered_map<StatusNumber, Status> statuses;
};

// Never destroyed: a buffer cannot be released once R has shut down.
Tables& tables() {
  static auto* const instance = new Tables;
  return *instance;
}

// Forgets every operation in `items` before filling a buffer, which can fail.
std::vector<Completed> settle(const std::vector<Item>& items) {
  std::vector<Filed> operations;
  for (const Item& item : items) {
    operations.push_back(tables().operations.at(item.ticket));
    tables().operations.erase(item.ticket);
    if (const auto number = operations.back().number) tables().tickets.erase(*number);
  }
  std::vector<Completed> completed;
  std::string problem;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Item& item = items[i];
    const auto& [number, buffer, kept] = operations[i];
    if (!item.problem.empty()) {
      // Closing the slaves cancels what is left. That matters only to a receive that is waited for.
      if (!item.cancelled || (buffer && number)) problem = item.problem;
    } else if (buffer && !item.cancelled && item.from != kNoRank) {
      buffer->fill({item.payload});
    }
    if (number) completed.push_back({*number, status_of(item)});
  }
  if (!problem.empty()) throw Error(problem);
  std::sort(completed.begin(), completed.end(),
            [](const Completed& a, const Completed& b) { return a.number < b.number; });
  return completed;
}

void settle_unnumbered(const char* call) {
  if (tables().operations.size() == tables().tickets.size()) return;
  Complete ready{{}, Quorum::some, Patience::sweep};
  for (const auto& [ticket, operation] : tables().operations) {
    if (!operation.number) ready.tickets.push_back(ticket);
  }
  settle(session::perform(call, ready));
}

}  // namespace

Status& status_at(StatusNumber number) { return tables().statuses[number]; }

Status status_of(const Item& item) { return {item.from, item.tag, item.bytes, item.cancelled}; }

void file_request(const char* call, RequestNumber number, Ticket ticket,
                  std::optional<Buffer> buffer) {
  tables().operations.emplace(ticket,
                              Filed{number, buffer, buffer ? buffer->described() : R_NilValue});
  const auto [entry, is_new] = tables().tickets.emplace(number, ticket);
  if (is_new) return;
  const Ticket displaced = std::exchange(entry->second, ticket);
  Filed& operation = tables().operations.at(displaced);
  operation.number.reset();
  if (!operation.buffer) {
    tables().operations.erase(displaced);
    session::perform(call, CancelTicket{displaced, true});
  }
}

std::vector<RequestNumber> active_requests(std::int64_t first, std::int64_t end) {
  std::vector<RequestNumber> numbers;
  const auto& tickets = tables().tickets;
  for (auto entry = tickets.lower_bound(static_cast<RequestNumber>(first));
       entry != tickets.end() && static_cast<std::int64_t>(entry->first) < end; ++entry) {
    numbers.push_back(entry->first);
  }
  return numbers;
}

std::vector<Completed> complete_requests(const char* call,
                                         const std::vector<RequestNumber>& numbers, Quorum quorum,
                                         bool blocking) {
  std::vector<Completed> completed;
  if (!numbers.empty()) {
    Complete action{{}, quorum, blocking ? Patience::wait : Patience::poll};
    for (const RequestNumber number : numbers) {
      action.tickets.push_back(tables().tickets.at(number));
    }
    completed = settle(session::perform(call, std::move(action)));
  }
  settle_unnumbered(call);
  return completed;
}

void cancel_request(RequestNumber number) {
  const auto entry = tables().tickets.find(number);
  if (entry == tables().tickets.end()) {
    throw Error("Request " + std::to_string(static_cast<std::int32_t>(number)) +
                " is not active, so there is nothing to cancel.");
  }
  session::perform("mpi.cancel", CancelTicket{entry->second, false});
}

}  // namespace rmpipp::calls
