// Shows that no message is in flight on a route, from one number of each rank that it touches.
//
// Each channel has a fixed odd weight. A rank adds up what it has sent on the route and takes off
// what it has received, by weight. If every message has arrived, these balances sum to zero. The
// converse is exact for one channel, and fails for several with a chance of about 2^-63.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

// `channels` are those of `rank`, by peer.
std::vector<RouteBalance> balances_of(Rank rank, const std::vector<Channel>& channels,
                                      const std::vector<Route>& routes);

class Audit {
 public:
  Audit(std::vector<Route> routes, Rank size);

  [[nodiscard]] std::vector<Route> routes_of(Rank rank) const;
  // At most once for each rank, with a balance for each of its routes.
  void add(Rank rank, const std::vector<RouteBalance>& balances);

  [[nodiscard]] bool covers(const std::vector<Route>& routes) const;
  // In order. A route is not among them unless all of its ranks have given their balance.
  [[nodiscard]] std::vector<Route> quiet() const;

 private:
  struct RouteAccount {
    std::uint64_t sum = 0;
    std::size_t missing = 0;
  };

  std::vector<Route> routes_;
  std::vector<RouteAccount> accounts_;             // by route
  std::vector<std::vector<std::size_t>> by_rank_;  // places in `routes_`
};

}  // namespace rmpipp
