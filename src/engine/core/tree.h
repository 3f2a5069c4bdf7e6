// One rank's view of the tree that spans a group. The ranks of a host form a subtree, so that one
// edge leads to each host. All ranks work out the same tree by themselves.
#pragma once

#include <optional>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

// A child, and all ranks that are reached through it, itself included, in ascending order.
struct Branch {
  Rank child = 0;
  std::vector<Rank> ranks;
};

// Ranks are those of the whole job.
struct Tree {
  std::optional<Rank> parent;
  std::vector<Branch> branches;  // those to other hosts come first, having further to go
};

// Takes O(P log P) steps, so keep the result. `hosts` has the host of every rank of the job.
Tree span(Group group, Rank root, Rank self, const std::vector<HostId>& hosts);

// The children of each rank in that tree, for `size` ranks of one host with the first as the root.
std::vector<std::vector<Rank>> children_on_host(Rank size);

}  // namespace rmpipp
