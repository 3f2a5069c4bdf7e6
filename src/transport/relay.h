// Who fetches a large message from whom, so that it crosses to each host once.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "protocol/fingerprint.h"

namespace rmpipp {

enum class Fanout : std::uint8_t {
  flat,     // all fetch from the origin
  relayed,  // down a binary tree of hosts, then from each host's first receiver
  shared    // the same, and each host's receivers map one copy
};

// The provider of each of `receivers`.
inline std::vector<Rank> plan_relay(Rank origin, const std::vector<Rank>& receivers,
                                    const std::vector<HostId>& host_of_rank, Fanout fanout) {
  std::vector<Rank> providers(receivers.size(), origin);
  if (fanout == Fanout::flat) return providers;
  std::map<HostId, Rank> leader_of_host;
  std::vector<Rank> tree{origin};
  for (std::size_t i = 0; i < receivers.size(); ++i) {
    const HostId host = host_of_rank.at(receivers[i]);
    const bool is_home = host == host_of_rank.at(origin);
    if (is_home && fanout != Fanout::shared) continue;
    const auto [leader, is_first] = leader_of_host.emplace(host, receivers[i]);
    if (!is_first) {
      providers[i] = leader->second;
    } else if (!is_home) {
      providers[i] = tree[(tree.size() - 1) / 2];
      tree.push_back(receivers[i]);
    }
  }
  return providers;
}

}  // namespace rmpipp
