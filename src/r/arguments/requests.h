// The numbered requests and statuses of Rmpi's interface. Any number from 0 upwards can be used.
#pragma once

#include <optional>
#include <vector>

#include "protocol/request.h"
#include "r/arguments/buffer.h"

namespace rmpipp::calls {

enum class RequestNumber : std::int32_t {};
enum class StatusNumber : std::int32_t {};

// As it is made, it is MPI's empty status.
struct Status {
  Rank source = kAnySource;
  Tag tag = kAnyTag;
  std::uint64_t bytes = 0;
  bool cancelled = false;
};

Status& status_at(StatusNumber number);
Status status_of(const Item& item);

// Files a nonblocking send, or a receive with its buffer. Scripts reuse a number without waiting
// for it; the operation that had it then goes on without one.
void file_request(const char* call, RequestNumber number, Ticket ticket,
                  std::optional<Buffer> buffer);

// The requests from `first` to before `end` that have not been completed, in order.
std::vector<RequestNumber> active_requests(std::int64_t first, std::int64_t end);

struct Completed {
  RequestNumber number{};
  Status status;
};

// Completes some of these active requests and fills their buffers. Gives them in order.
std::vector<Completed> complete_requests(const char* call,
                                         const std::vector<RequestNumber>& numbers, Quorum quorum,
                                         bool blocking);

void cancel_request(RequestNumber number);

}  // namespace rmpipp::calls
