#include "diagnose/audit.h"

#include <algorithm>
#include <utility>

namespace rmpipp {
namespace {

// The finalizer of SplitMix64.
std::uint64_t channel_weight(Rank from, Rank to) {
  std::uint64_t bits = (static_cast<std::uint64_t>(from) << 32U) + static_cast<std::uint64_t>(to);
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return (bits ^ (bits >> 31U)) | 1U;
}

RouteBalance balance_of(Rank rank, const std::vector<Channel>& channels, Route route) {
  const auto end_of = [&](Group peers) {
    return std::min(peers.end(), static_cast<Rank>(channels.size()));
  };
  std::uint64_t sum = 0;
  if (route.from.contains(rank)) {
    for (Rank to = std::max(route.to.first, 0); to < end_of(route.to); ++to) {
      if (channels[to].sent > 0) sum += channel_weight(rank, to) * channels[to].sent;
    }
  }
  if (route.to.contains(rank)) {
    for (Rank from = std::max(route.from.first, 0); from < end_of(route.from); ++from) {
      if (channels[from].received > 0) sum -= channel_weight(from, rank) * channels[from].received;
    }
  }
  return RouteBalance{sum};
}

}  // namespace

std::vector<RouteBalance> balances_of(Rank rank, const std::vector<Channel>& channels,
                                      const std::vector<Route>& routes) {
  std::vector<RouteBalance> balances;
  balances.reserve(routes.size());
  for (const Route route : routes) balances.push_back(balance_of(rank, channels, route));
  return balances;
}

Audit::Audit(std::vector<Route> routes, Rank size) : routes_(std::move(routes)), by_rank_(size) {
  std::sort(routes_.begin(), routes_.end());
  routes_.erase(std::unique(routes_.begin(), routes_.end()), routes_.end());
  for (const Route route : routes_) {
    const std::vector<Rank> ranks = RankSet(std::vector{route.from, route.to}).list();
    for (const Rank rank : ranks) {
      if (rank >= 0 && rank < size) by_rank_[rank].push_back(accounts_.size());
    }
    accounts_.push_back({0, ranks.size()});
  }
}

std::vector<Route> Audit::routes_of(Rank rank) const {
  std::vector<Route> routes;
  for (const std::size_t place : by_rank_.at(rank)) routes.push_back(routes_[place]);
  return routes;
}

void Audit::add(Rank rank, const std::vector<RouteBalance>& balances) {
  const std::vector<std::size_t>& places = by_rank_.at(rank);
  for (std::size_t i = 0; i < places.size(); ++i) {
    RouteAccount& account = accounts_[places[i]];
    account.sum += static_cast<std::uint64_t>(balances.at(i));
    --account.missing;
  }
}

bool Audit::covers(const std::vector<Route>& routes) const {
  return std::all_of(routes.begin(), routes.end(), [this](Route route) {
    return std::binary_search(routes_.begin(), routes_.end(), route);
  });
}

std::vector<Route> Audit::quiet() const {
  std::vector<Route> routes;
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    if (accounts_[i].missing == 0 && accounts_[i].sum == 0) routes.push_back(routes_[i]);
  }
  return routes;
}

}  // namespace rmpipp
