// What a request moved, in the user's terms: a payload counts once, whatever route it takes.
#pragma once

#include <string_view>
#include <vector>

#include "profile/record.h"
#include "protocol/request.h"

namespace rmpipp::profile {

struct Sent {
  RankRun to;
  std::uint64_t bytes = 0;
};

struct Usage {
  std::uint64_t gave = 0;
  std::uint64_t got = 0;
  bool same_data = false;  // what it got includes or replaces what it gave, as in a collective
  std::vector<Sent> deliveries;
  std::string_view name;  // of the object, where it has one

  [[nodiscard]] std::uint64_t bytes() const { return same_data ? std::max(gave, got) : gave + got; }
};

// `given` holds the sizes of the request's payloads.
Usage measure(const Action& action, const std::vector<std::uint64_t>& given, const Reply& reply,
              const CommInfo* comm);

}  // namespace rmpipp::profile
