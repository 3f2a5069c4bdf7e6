#include <algorithm>
#include <utility>

#include "engine/reduce/plan.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

using Lanes = std::vector<std::uint64_t>;

// Each rank's share has bits of its own, so a sum shows any that is missing or there twice.
std::uint64_t share_of(Rank rank, std::size_t lane) {
  return (std::uint64_t{1} << (2 * rank)) + (lane << 40U);
}

struct Reducer {
  reduce::Plan plan;
  Lanes operand;
  Lanes work;
  std::size_t at = 0;
  bool has_given = false;
  bool has_taken = false;
  Lanes outgoing{};  // as it was when the step began

  Lanes& lanes(reduce::Store store) { return store == reduce::Store::work ? work : operand; }
  [[nodiscard]] bool is_done() const { return at == plan.size(); }
  void begin_step() {
    if (is_done()) return;
    outgoing = lanes(plan[at].out.source);
    has_given = plan[at].out.range.size() == 0;
    has_taken = plan[at].in.range.size() == 0;
  }
};

// A send ends only when it is received, as a large one does. True if the rank got anywhere.
bool take_turn(std::vector<Reducer>& all, Rank rank) {
  Reducer& own = all[rank];
  if (own.is_done()) return false;
  if (own.has_given && own.has_taken) {
    ++own.at;
    own.begin_step();
    return true;
  }
  if (own.has_taken) return false;
  const reduce::Taking& in = own.plan[own.at].in;
  Reducer& giver = all.at(in.from);
  if (giver.is_done() || giver.has_given) return false;
  const reduce::Giving& out = giver.plan[giver.at].out;
  if (out.to != rank || out.range.begin != in.range.begin || out.range.end != in.range.end) {
    return false;
  }
  for (std::size_t i = in.range.begin; i < in.range.end; ++i) {
    own.work.at(i) = giver.outgoing[i] + (in.folded ? own.lanes(in.own)[i] : 0);
  }
  own.has_taken = giver.has_given = true;
  return true;
}

bool gives_the_sum(Algorithm algorithm, Rank size, std::size_t count, Rank root) {
  std::vector<HostId> hosts;
  for (Rank rank = 0; rank < size; ++rank) hosts.push_back(HostId{rank % 3});
  std::vector<Reducer> all;
  Lanes sum(count);
  for (Rank rank = 0; rank < size; ++rank) {
    Lanes operand(count);
    for (std::size_t i = 0; i < count; ++i) sum[i] += operand[i] = share_of(rank, i);
    all.push_back({reduce::make_plan(algorithm, count, rank, root, hosts), operand, Lanes(count)});
    all.back().begin_step();
  }
  for (bool moved = true; std::exchange(moved, false);) {
    for (Rank rank = 0; rank < size; ++rank) moved = take_turn(all, rank) || moved;
  }
  return std::all_of(all.begin(), all.end(), [&](const Reducer& one) {
    const bool needs_sum = root == kNoRank || &one == &all[root];
    return one.is_done() && (!needs_sum || one.work == sum);
  });
}

}  // namespace

TEST_CASE("every plan adds each rank's share once, and ends without buffering") {
  for (const Algorithm algorithm :
       {Algorithm::reduce_bcast, Algorithm::recursive_doubling, Algorithm::ring,
        Algorithm::rabenseifner, Algorithm::two_level}) {
    CAPTURE(algorithm);
    std::vector<Rank> wrong_sizes;
    for (Rank size = 2; size <= 17; ++size) {
      for (const std::size_t count : {1, 5, 37, 4099}) {
        if (!gives_the_sum(algorithm, size, count, kNoRank) ||
            !gives_the_sum(algorithm, size, count, size / 2)) {
          wrong_sizes.push_back(size);
        }
      }
    }
    CHECK(wrong_sizes == std::vector<Rank>{});
  }
}

}  // namespace rmpipp::units
