// Watching the end of a TCP connection that another library of this process owns.
#pragma once

#include <cstdint>

#include "os/descriptor.h"

namespace rmpipp {

enum class Port : std::uint16_t {};

class ConnectionWatch {
 public:
  // Watches nothing if this process has no connection to `peer`.
  explicit ConnectionWatch(Port peer);
  // Whether the owner has shut the connection down, and the peer has not yet done the same.
  [[nodiscard]] bool is_half_closed() const;

 private:
  Descriptor copy_;
};

}  // namespace rmpipp
