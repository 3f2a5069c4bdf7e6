// Keeps a host's slaves within their memory during a map, before the kernel has to. Each supervisor
// posts what its R uses. Beyond the limit, that of the youngest batch gives way.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "os/doorbell.h"
#include "protocol/reply.h"
#include "transport/link/board.h"

namespace rmpipp {

class MemoryWatch {
 public:
  MemoryWatch(pid_t r, Board& board, std::vector<const Doorstep*> neighbours);
  MemoryWatch(const MemoryWatch&) = delete;
  MemoryWatch& operator=(const MemoryWatch&) = delete;
  ~MemoryWatch();

  // `limit` is that of the map that is running, if any. If this gives anything, R must be killed.
  std::optional<Overflow> look(std::optional<double> limit);
  [[nodiscard]] Seconds until_next_look() const;

 private:
  void post_claim();

  pid_t r_;
  Board& board_;
  std::vector<const Doorstep*> neighbours_;
  double fastest_growth_;  // of all slaves here, in bytes a second
  MemoryClaim claim_;
  double limit_ = 0;
  bool is_in_map_ = false;
  Seconds looked_at_ = 0;
  Seconds pause_ = 0;
};

}  // namespace rmpipp
