#include "engine/core/tree.h"

#include <algorithm>
#include <map>

namespace rmpipp {
namespace {

constexpr std::size_t kFanout = 4;

// A run of a list. Its first entry is its top, and the rest is cut into even runs below it.
struct Segment {
  std::size_t first = 0;
  std::size_t end = 0;
};

std::vector<Segment> below(Segment top) {
  const std::size_t rest = top.end - top.first - 1;
  const std::size_t count = std::min(rest, kFanout);
  std::vector<Segment> runs;
  for (std::size_t i = 0; i < count; ++i) {
    runs.push_back({top.first + 1 + rest * i / count, top.first + 1 + rest * (i + 1) / count});
  }
  return runs;
}

struct Descent {
  std::optional<std::size_t> parent;
  std::vector<Segment> children;
};

Descent descend(std::size_t size, std::size_t to) {
  Descent found{{}, below({0, size})};
  for (std::size_t at = 0; at != to;) {
    const Segment next = *std::find_if(found.children.begin(), found.children.end(),
                                       [to](Segment run) { return to < run.end; });
    found = {at, below(next)};
    at = next.first;
  }
  return found;
}

}  // namespace

Tree span(Group group, Rank root, Rank self, const std::vector<HostId>& hosts) {
  std::map<HostId, std::size_t> place_of_host;
  std::vector<std::vector<Rank>> by_host;
  for (Rank i = 0; i < group.size; ++i) {
    const Rank rank = group.first + (root - group.first + i) % group.size;
    const auto [place, is_new] = place_of_host.emplace(hosts.at(rank), by_host.size());
    if (is_new) by_host.emplace_back();
    by_host[place->second].push_back(rank);
  }
  const std::size_t home = place_of_host.at(hosts.at(self));
  const std::vector<Rank>& neighbours = by_host[home];
  Tree tree;
  if (self == neighbours.front()) {
    const Descent among_hosts = descend(by_host.size(), home);
    if (among_hosts.parent) tree.parent = by_host[*among_hosts.parent].front();
    for (const Segment run : among_hosts.children) {
      Branch& branch = tree.branches.emplace_back(Branch{by_host[run.first].front(), {}});
      for (std::size_t host = run.first; host < run.end; ++host) {
        branch.ranks.insert(branch.ranks.end(), by_host[host].begin(), by_host[host].end());
      }
    }
  }
  const auto place = std::find(neighbours.begin(), neighbours.end(), self) - neighbours.begin();
  const Descent at_home = descend(neighbours.size(), static_cast<std::size_t>(place));
  if (at_home.parent) tree.parent = neighbours[*at_home.parent];
  for (const Segment run : at_home.children) {
    Branch& branch = tree.branches.emplace_back(Branch{neighbours[run.first], {}});
    for (std::size_t i = run.first; i < run.end; ++i) branch.ranks.push_back(neighbours[i]);
  }
  for (Branch& branch : tree.branches) std::sort(branch.ranks.begin(), branch.ranks.end());
  return tree;
}

std::vector<std::vector<Rank>> children_on_host(Rank size) {
  std::vector<std::vector<Rank>> children(size);
  for (std::size_t rank = 0; rank < children.size(); ++rank) {
    for (const Segment run : descend(children.size(), rank).children) {
      children[rank].push_back(static_cast<Rank>(run.first));
    }
  }
  return children;
}

}  // namespace rmpipp
