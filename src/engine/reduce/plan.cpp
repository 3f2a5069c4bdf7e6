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
struct Team {
  Team(std::vector<Rank> members, Rank rank)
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

  // Up a binomial tree to the team's first rank.
  void reduce(const Team& team) {
    for (std::size_t bit = 1; bit < team.size; bit *= 2) {
      if ((team.me & bit) != 0) return add(send(team.ranks[team.me - bit], all_), {});
      if (team.me + bit < team.size) add({}, fold(team.ranks[team.me + bit], all_));
    }
  }

  // Down the same tree.
  void broadcast(const Team& team) {
    std::size_t bit = 1;
    while (bit < team.size && (team.me & bit) == 0) bit *= 2;
    if (team.me != 0) add({}, copy(team.ranks[team.me - bit], all_));
    for (bit /= 2; bit > 0; bit /= 2) {
      if (team.me + bit < team.size) add(send(team.ranks[team.me + bit], all_), {});
    }
  }

  void recursive_doubling(const Team& team) {
    with_power_of_two(team, [this](const Team& core) {
      for (std::size_t bit = 1; bit < core.size; bit *= 2) {
        const Rank peer = core.ranks[core.me ^ bit];
        add(send(peer, all_), fold(peer, all_));
      }
    });
  }

  // Recursive halving leaves each rank with one finished block; doubling then collects them.
  void rabenseifner(const Team& team) {
    with_power_of_two(team, [this](const Team& core) {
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
  void ring(const Team& team) {
    const std::size_t size = team.size;
    const Rank next = team.ranks[(team.me + 1) % size];
    const Rank previous = team.ranks[(team.me + size - 1) % size];
    const auto block = [&](std::size_t turn) {
      const std::size_t index = (team.me + 2 * size - turn) % size;
      return Range{all_.end * index / size, all_.end * (index + 1) / size};
    };
    const Store own = latest_;
    for (std::size_t turn = 0; turn < 2 * (size - 1); ++turn) {
      add(send(next, block(turn)), {previous, block(turn + 1), turn < size - 1, own});
    }
  }

  void two_level(Rank rank, const std::vector<HostId>& host_of_rank) {
    std::vector<Rank> neighbours;
    std::vector<Rank> leaders;
    std::unordered_set<HostId> seen;
    const HostId here = host_of_rank[static_cast<std::size_t>(rank)];
    Rank other = 0;
    for (const HostId host : host_of_rank) {
      if (host == here) neighbours.push_back(other);
      if (seen.insert(host).second) leaders.push_back(other);
      ++other;
    }
    const Team local(std::move(neighbours), rank);
    reduce(local);
    if (local.me == 0) {
      const Team between(std::move(leaders), rank);
      all_.size() < kShort ? recursive_doubling(between) : rabenseifner(between);
    }
    broadcast(local);
  }

 private:
  [[nodiscard]] Giving send(Rank to, Range range) const { return {to, range, latest_}; }
  [[nodiscard]] Taking fold(Rank from, Range range) const { return {from, range, true, latest_}; }
  static Taking copy(Rank from, Range range) { return {from, range, false, Store::work}; }

  void add(const Giving& out, const Taking& in) {
    plan_.push_back({out, in});
    if (in.from != kNoRank) latest_ = Store::work;
  }

  // Ranks beyond the largest power of two hand their values to a partner, and get the result back.
  template <class Body>
  void with_power_of_two(const Team& team, Body body) {
    std::size_t core = 1;
    while (core * 2 <= team.size) core *= 2;
    if (team.me >= core) {
      add(send(team.ranks[team.me - core], all_), {});
      add({}, copy(team.ranks[team.me - core], all_));
      return;
    }
    const bool has_partner = team.me + core < team.size;
    if (has_partner) add({}, fold(team.ranks[team.me + core], all_));
    std::vector<Rank> members = team.ranks;
    members.resize(core);
    body(Team(std::move(members), team.ranks[team.me]));
    if (has_partner) add(send(team.ranks[team.me + core], all_), {});
  }

  Range all_;
  Store latest_ = Store::operand;
  Plan plan_;
};

}  // namespace

Plan make_plan(Algorithm algorithm, std::size_t count, Rank rank, Rank root,
               const std::vector<HostId>& host_of_rank) {
  const bool to_all = root == kNoRank;
  std::vector<Rank> ranks(host_of_rank.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  if (!to_all) std::rotate(ranks.begin(), ranks.begin() + root, ranks.end());
  const Team everyone(std::move(ranks), rank);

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
