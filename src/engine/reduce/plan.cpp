#include "engine/reduce/plan.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

namespace rmpipp::reduce {
namespace {

// Below this many lanes, fewer steps matter more than fewer bytes.
constexpr std::size_t kShort = 4096;

// The ranks that take part in one phase. The algorithms work with positions in it.
struct Group {
  Group(std::vector<Rank> members, Rank rank)
      : ranks(std::move(members)),
        size(ranks.size()),
        me(static_cast<std::size_t>(std::find(ranks.begin(), ranks.end(), rank) - ranks.begin())) {}

  std::vector<Rank> ranks;
  std::size_t size;
  std::size_t me;
};

class Planner {
 public:
  explicit Planner(std::size_t count) : all_{0, count} {}

  Plan take() { return std::move(plan_); }

  // Up a binomial tree to the group's first rank.
  void reduce(const Group& group) {
    for (std::size_t bit = 1; bit < group.size; bit *= 2) {
      if ((group.me & bit) != 0) return add(send(group.ranks[group.me - bit], all_), {});
      if (group.me + bit < group.size) add({}, fold(group.ranks[group.me + bit], all_));
    }
  }

  // Down the same tree.
  void broadcast(const Group& group) {
    std::size_t bit = 1;
    while (bit < group.size && (group.me & bit) == 0) bit *= 2;
    if (group.me != 0) add({}, copy(group.ranks[group.me - bit], all_));
    for (bit /= 2; bit > 0; bit /= 2) {
      if (group.me + bit < group.size) add(send(group.ranks[group.me + bit], all_), {});
    }
  }

  void recursive_doubling(const Group& group) {
    with_power_of_two(group, [this](const Group& core) {
      for (std::size_t bit = 1; bit < core.size; bit *= 2) {
        const Rank peer = core.ranks[core.me ^ bit];
        add(send(peer, all_), fold(peer, all_));
      }
    });
  }

  // Recursive halving leaves each rank with one finished block; doubling then collects them.
  void rabenseifner(const Group& group) {
    with_power_of_two(group, [this](const Group& core) {
      Plan halving;
      Range mine = all_;
      for (std::size_t bit = 1; bit < core.size; bit *= 2) {
        const Rank peer = core.ranks[core.me ^ bit];
        Range theirs{mine.begin + mine.size() / 2, mine.end};
        mine.end = theirs.begin;
        if ((core.me & bit) != 0) std::swap(mine, theirs);
        add(send(peer, theirs), fold(peer, mine));
        halving.push_back(plan_.back());
      }
      for (auto step = halving.rbegin(); step != halving.rend(); ++step) {
        add(send(step->out.to, step->in.range), copy(step->out.to, step->out.range));
      }
    });
  }

  // Each block goes round twice: once to collect its total, and once to hand that out.
  void ring(const Group& group) {
    const std::size_t size = group.size;
    const Rank next = group.ranks[(group.me + 1) % size];
    const Rank previous = group.ranks[(group.me + size - 1) % size];
    const auto block = [&](std::size_t turn) {
      const std::size_t index = (group.me + 2 * size - turn) % size;
      return Range{all_.end * index / size, all_.end * (index + 1) / size};
    };
    const Buffer own = latest_;
    for (std::size_t turn = 0; turn < 2 * (size - 1); ++turn) {
      add(send(next, block(turn)), {previous, block(turn + 1), turn < size - 1, own});
    }
  }

  void two_level(Rank rank, const std::vector<std::int32_t>& host_of_rank) {
    std::vector<Rank> neighbours;
    std::vector<Rank> leaders;
    std::unordered_set<std::int32_t> seen;
    const std::int32_t here = host_of_rank[static_cast<std::size_t>(rank)];
    Rank other = 0;
    for (const std::int32_t host : host_of_rank) {
      if (host == here) neighbours.push_back(other);
      if (seen.insert(host).second) leaders.push_back(other);
      ++other;
    }
    const Group local(std::move(neighbours), rank);
    reduce(local);
    if (local.me == 0) {
      const Group between(std::move(leaders), rank);
      all_.size() < kShort ? recursive_doubling(between) : rabenseifner(between);
    }
    broadcast(local);
  }

 private:
  [[nodiscard]] Outgoing send(Rank to, Range range) const { return {to, range, latest_}; }
  [[nodiscard]] Incoming fold(Rank from, Range range) const { return {from, range, true, latest_}; }
  static Incoming copy(Rank from, Range range) { return {from, range, false, Buffer::work}; }

  void add(const Outgoing& out, const Incoming& in) {
    plan_.push_back({out, in});
    if (in.from != kNoRank) latest_ = Buffer::work;
  }

  // Ranks beyond the largest power of two hand their values to a partner, and get the result back.
  template <class Body>
  void with_power_of_two(const Group& group, Body body) {
    std::size_t core = 1;
    while (core * 2 <= group.size) core *= 2;
    if (group.me >= core) {
      add(send(group.ranks[group.me - core], all_), {});
      add({}, copy(group.ranks[group.me - core], all_));
      return;
    }
    const bool has_partner = group.me + core < group.size;
    if (has_partner) add({}, fold(group.ranks[group.me + core], all_));
    std::vector<Rank> members = group.ranks;
    members.resize(core);
    body(Group(std::move(members), group.ranks[group.me]));
    if (has_partner) add(send(group.ranks[group.me + core], all_), {});
  }

  Range all_;
  Buffer latest_ = Buffer::operand;
  Plan plan_;
};

}  // namespace

Plan make_plan(Algorithm algorithm, std::size_t count, Rank rank, Rank root,
               const std::vector<std::int32_t>& host_of_rank) {
  const bool to_all = root == kNoRank;
  std::vector<Rank> ranks(host_of_rank.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  if (!to_all) std::rotate(ranks.begin(), ranks.begin() + root, ranks.end());
  const Group everyone(std::move(ranks), rank);

  Planner planner(count);
  switch (algorithm) {
    case Algorithm::recursive_doubling:
      planner.recursive_doubling(everyone);
      break;
    case Algorithm::ring:
      planner.ring(everyone);
      break;
    case Algorithm::rabenseifner:
      planner.rabenseifner(everyone);
      break;
    case Algorithm::two_level:
      planner.two_level(rank, host_of_rank);
      break;
    default:
      planner.reduce(everyone);
      if (to_all) planner.broadcast(everyone);
      break;
  }
  return planner.take();
}

}  // namespace rmpipp::reduce
