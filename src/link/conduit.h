// The memory that R and its supervisor share: a byte ring in each direction, and the board.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "link/board.h"
#include "os/descriptor.h"
#include "os/mapping.h"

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

  // Each moves as many bytes as it can and gives their number. A null `into` discards them.
  std::size_t write(const std::byte* data, std::size_t size);
  std::size_t read(std::byte* into, std::size_t size);
  // Shows the other side what was written and read, and wakes it if it sleeps. False if nothing
  // was.
  bool flush();

  [[nodiscard]] std::size_t readable() const;
  [[nodiscard]] std::size_t writable() const;

  // True if there are bytes to read or, if `wants_room`, room to write.
  [[nodiscard]] bool ready(bool wants_room) const;
  // Until ready(), a signal or wake_other(), for at most `duration`.
  void sleep(Seconds duration, bool wants_room);
  void wake_other() const;

 private:
  struct Lane;
  struct Layout;

  Conduit(Descriptor memory, Descriptor own_bell, Descriptor other_bell);

  Descriptor memory_;
  Descriptor own_bell_;
  Descriptor other_bell_;
  Mapping mapping_;
  Layout* layout_ = nullptr;
  Lane* own_ = nullptr;
  Lane* other_ = nullptr;
  std::uint64_t written_ = 0;
  std::uint64_t read_ = 0;
};

}  // namespace rmpipp
