// The ring of a rank's recent operations. Entries become text only when somebody asks.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "protocol/request.h"

namespace rmpipp {

class History {
 public:
  void record(const Request& request, Seconds at);
  void mark_failed();
  [[nodiscard]] std::vector<PastOperation> recent() const;

 private:
  enum class Direction : std::uint8_t { none, to, from, root };
  struct Entry {
    std::string call;
    Direction direction = Direction::none;
    Rank peer = kNoRank;
    Tag tag = kAnyTag;
    Seconds at = 0;
    bool failed = false;
  };

  static std::string detail_of(const Entry& entry);

  std::array<Entry, 16> entries_;
  std::size_t count_ = 0;
};

}  // namespace rmpipp
