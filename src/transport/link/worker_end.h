// A supervised R's end of the link.
#pragma once

#include <functional>
#include <memory>

#include "protocol/request.h"
#include "transport/link/board.h"
#include "transport/link/conduit.h"
#include "transport/link/parcel.h"

namespace rmpipp {

struct Hooks {
  // Where a part of the reply is to land. If it throws std::bad_alloc, the items get a `problem`.
  // Anything else that it throws leaves call() once the link is in step again.
  Allocator allocate;
  // Polled while the call sleeps. True sets the board's `abandon`. It must not throw or longjmp.
  std::function<bool()> interrupted;
};

class WorkerEnd {
 public:
  // Null unless this process is a supervisor's child. Only the first call finds the link.
  static std::unique_ptr<WorkerEnd> from_environment();
  explicit WorkerEnd(Conduit conduit);

  // Waits for the reply. Parts that lie in a SharedFile arrive as copy-on-write views. Throws
  // Error from within a hook.
  Reply call(const Request& request, const Hooks& hooks);

  // Tells the supervisor where R is.
  void publish(const Whereabouts& where);

  Board& board() { return conduit_.board(); }
  // As given to SupervisorEnd.
  [[nodiscard]] Rank rank() const { return conduit_.rank(); }

 private:
  void wait(bool wants_room, const Hooks& hooks);

  Conduit conduit_;
  IncomingParcel incoming_;
  bool in_step_ = true;
};

}  // namespace rmpipp
