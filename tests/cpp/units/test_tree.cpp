#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "engine/core/tree.h"

namespace rmpipp {

TEST_CASE("all ranks work out the same tree, with one edge into each host") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test is repeatable
  for (int trial = 0; trial < 40; ++trial) {
    const Group group{static_cast<Rank>(random() % 3), static_cast<Rank>(1 + random() % 70)};
    const unsigned host_count = 1 + random() % 12;
    std::vector<HostId> hosts(group.first + group.size);
    for (HostId& host : hosts) host = static_cast<HostId>(random() % host_count);
    const Rank root = group.first + static_cast<Rank>(random() % group.size);
    std::size_t crossings = 0;
    bool agree = true;
    for (Rank rank = group.first; rank < group.first + group.size; ++rank) {
      for (const Branch& branch : span(group, root, rank, hosts).branches) {
        const Tree child = span(group, root, branch.child, hosts);
        std::vector<Rank> reached{branch.child};
        for (const Branch& twig : child.branches) {
          reached.insert(reached.end(), twig.ranks.begin(), twig.ranks.end());
        }
        std::sort(reached.begin(), reached.end());
        agree = agree && child.parent == rank && reached == branch.ranks;
        crossings += hosts[rank] != hosts[branch.child] ? 1 : 0;
      }
    }
    std::size_t reached = 1;
    for (const Branch& branch : span(group, root, root, hosts).branches) {
      reached += branch.ranks.size();
    }
    CHECK(agree);
    CHECK(reached == static_cast<std::size_t>(group.size));
    CHECK(crossings + 1 == std::set<HostId>(hosts.begin() + group.first, hosts.end()).size());
  }
}

}  // namespace rmpipp
