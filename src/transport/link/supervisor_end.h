// The supervisor's end of the link to one R process. A new R needs a new link.
#pragma once

#include <optional>
#include <vector>

#include "protocol/request.h"
#include "transport/link/board.h"
#include "transport/link/conduit.h"
#include "transport/link/parcel.h"

namespace rmpipp {

// Only sleep() blocks, whatever R does. poll_request(), post_reply() and pump() throw Malformed if
// R has damaged the link, and that R then has to go.
class SupervisorEnd {
 public:
  // Messages about memory name `rank`. Throws Error.
  explicit SupervisorEnd(Rank rank = kNoRank);

  // For Child.
  [[nodiscard]] std::vector<int> descriptors() const { return conduit_.descriptors(); }
  [[nodiscard]] static std::vector<Setting> environment();

  // A whole request, with its payloads in this process's memory, except that a large result of a
  // command may be a Loan. One whose payloads do not fit is answered here with a fault, except
  // that NextCommand and Collect come without `payloads`.
  std::optional<Request> poll_request();
  // Each request gets exactly one. Its payloads are released once R has them.
  void post_reply(Reply reply);

  // Moves a bounded number of bytes. True if it got anywhere.
  bool pump();
  // Ends early on a signal, or when there is something to pump.
  void sleep(Seconds duration);
  // Makes an R that sleeps in a request poll its `interrupted` hook now.
  void nudge() const { conduit_.wake_other(); }

  Board& board() { return conduit_.board(); }

 private:
  bool copy_loans();
  void send();
  bool receive();
  void finish_request();

  Rank rank_;
  Conduit conduit_;
  IncomingParcel incoming_;
  std::optional<OutgoingParcel> outgoing_;
  std::vector<std::weak_ptr<Loan>> loans_;  // which end when R gets its reply
  Request request_;
  bool complete_ = false;
};

}  // namespace rmpipp
