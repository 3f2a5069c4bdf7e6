// The memory that R and its supervisor share: a ring, and the board.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "os/descriptor.h"
#include "os/doorbell.h"
#include "os/mapping.h"
#include "transport/link/board.h"
#include "transport/ring.h"

namespace rmpipp {

// Tells R the number of the first of the conduit's descriptors.
constexpr const char* kLinkVariable = "RMPIPP_LINK";

// One side's view. Only sleep() blocks, and nothing that the other side writes is trusted.
class Conduit {
 public:
  // The supervisor's side of a new conduit. Throws Error.
  static Conduit create(Rank rank);
  // R's side, from inherited descriptors. Throws Error.
  static Conduit attach(int first_descriptor);

  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] Board& board() const;
  [[nodiscard]] Rank rank() const;

  Ring& ring() { return *ring_; }
  // Shows the other side what was written and read, and wakes it if it sleeps. False if nothing
  // was.
  bool flush();
  // Until the ring is ready, a signal or wake_other(), for at most `duration`.
  void sleep(Seconds duration, bool wants_room);
  void wake_other() const { other_bell_->ring(); }

 private:
  struct Wishes;
  struct Shared;

  Conduit(Descriptor memory, Ring::End side);

  Descriptor memory_;
  Mapping mapping_;
  MappedDoorstep supervisors_bell_;  // on R's side
  Doorbell* own_bell_ = nullptr;
  Doorbell* other_bell_ = nullptr;
  Shared* shared_ = nullptr;
  Wishes* own_ = nullptr;
  const Wishes* other_ = nullptr;
  std::optional<Ring> ring_;
};

}  // namespace rmpipp
