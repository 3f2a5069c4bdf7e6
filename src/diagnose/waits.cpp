#include "diagnose/waits.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "diagnose/circuit.h"
#include "diagnose/verdict.h"

namespace rmpipp {
namespace {

RankSet senders_for(const RankState& waiter) {
  std::vector<Group> runs;
  for (const Need& need : waiter.wait.needs) {
    const Group group = need.group;
    if (need.from != kAnySource) {
      runs.push_back(need.senders());
    } else if (group.contains(waiter.rank) && group.size > 1) {
      runs.push_back({group.first, waiter.rank - group.first});
      runs.push_back({waiter.rank + 1, group.first + group.size - waiter.rank - 1});
    } else {
      runs.push_back(group);
    }
  }
  return RankSet(std::move(runs));
}

// Steps over visited ranks in near constant time, however often a run is gone through.
class Unvisited {
 public:
  explicit Unvisited(std::size_t size) : next_(size + 1) {
    std::iota(next_.begin(), next_.end(), 0);
  }

  Rank first_from(Rank rank) {
    rank = std::clamp(rank, 0, end());
    while (next_[rank] != rank) rank = next_[rank] = next_[next_[rank]];
    return rank;
  }
  void visit(Rank rank) { next_[rank] = rank + 1; }
  [[nodiscard]] Rank end() const { return static_cast<Rank>(next_.size()) - 1; }

 private:
  std::vector<Rank> next_;
};

// The trail of waits also ends at one that does not say whom it is for.
bool trail_ends_at(const RankState& state) {
  return !is_waiting(state) || (state.wait.kind == WaitKind::opaque && state.wait.needs.empty());
}

}  // namespace

const RankState& state_of(const Snapshot& snapshot, Rank rank) {
  static const RankState unanswered;
  const bool held = rank >= 0 && static_cast<std::size_t>(rank) < snapshot.ranks.size();
  return held ? snapshot.ranks[rank] : unanswered;
}

const Round* find_round(const RankState& state, CommId comm) {
  for (const Round& round : state.rounds) {
    if (round.comm == comm) return &round;
  }
  return nullptr;
}

std::uint64_t round_of(const RankState& state, CommId comm) {
  const Round* round = find_round(state, comm);
  return round != nullptr ? round->number : 0;
}

void fold_needs(std::vector<Need>& needs) {
  // A short list keeps the order of the user's requests.
  constexpr std::size_t kMostKeptInOrder = 16;
  const auto kind_of = [](const Need& need) {
    return std::tie(need.is_moving, need.comm, need.tag, need.group);
  };
  if (needs.size() > kMostKeptInOrder) {
    std::sort(needs.begin(), needs.end(), [&](const Need& a, const Need& b) {
      return std::pair(kind_of(a), a.from) < std::pair(kind_of(b), b.from);
    });
  }
  std::vector<Need> folded;
  for (const Need& need : needs) {
    Need* last = folded.empty() ? nullptr : &folded.back();
    if (last != nullptr && last->from >= 0 && last->senders().end() == need.from &&
        kind_of(*last) == kind_of(need)) {
      last->peers += need.peers;
    } else {
      folded.push_back(need);
    }
  }
  needs = std::move(folded);
}

const RankSet& Waits::targets(Rank rank) {
  const RankState& state = state_of(snapshot_, rank);
  if (waits_in_collective(state)) return attendance_of(state).absent;
  const auto [entry, is_new] = senders_.try_emplace(rank);
  if (is_new && is_waiting(state)) entry->second = senders_for(state);
  return entry->second;
}

const Waits::Attendance& Waits::attendance_of(const RankState& waiter) {
  const Wait& wait = waiter.wait;
  const auto [entry, is_new] = attendances_.try_emplace(wait.comm);
  Attendance& attendance = entry->second;
  if (!is_new) return attendance;
  std::vector<Rank> absent;
  for (Rank rank = wait.group.first; wait.group.contains(rank); ++rank) {
    const RankState& member = state_of(snapshot_, rank);
    if (attends(member, wait.comm)) {
      attendance.number = std::max(attendance.number, round_of(member, wait.comm) + 1);
    } else {
      absent.push_back(rank);
    }
  }
  attendance.absent = RankSet(absent);
  return attendance;
}

std::vector<Rank> Waits::reach(const std::vector<Rank>& starts,
                               const std::function<bool(Rank)>& admits) {
  Unvisited unvisited(snapshot_.ranks.size());
  std::set<const RankSet*> followed;
  std::vector<Rank> reached;
  const auto follow = [&](Rank waiter) {
    const RankSet& awaited = targets(waiter);
    if (!followed.insert(&awaited).second) return;
    for (const Group run : awaited.runs()) {
      for (Rank rank = unvisited.first_from(run.first);
           rank < unvisited.end() && run.contains(rank); rank = unvisited.first_from(rank)) {
        unvisited.visit(rank);
        if (admits(rank)) reached.push_back(rank);
      }
    }
  };
  for (const Rank start : starts) follow(start);
  // `follow` appends, so an iterator would not stay valid.
  for (std::size_t done = 0; done < reached.size();) follow(reached[done++]);
  return reached;
}

std::vector<Rank> waits_for(const Snapshot& snapshot, Rank rank) {
  return Waits(snapshot).targets(rank).list();
}

std::vector<Rank> find_culprits(const Snapshot& snapshot, const std::vector<Rank>& ranks) {
  Waits waits(snapshot);
  std::vector<Rank> idle;
  std::vector<Rank> others;
  for (const Rank reached : waits.reach(ranks, [](Rank /*unused*/) { return true; })) {
    const RankState& state = state_of(snapshot, reached);
    if (!trail_ends_at(state)) continue;
    (activity_of(state) == Activity::idle ? idle : others).push_back(reached);
  }
  return RankSet(others.empty() ? idle : others).list();
}

RankSet find_held_by(const Snapshot& snapshot, Rank culprit) {
  if (!trail_ends_at(state_of(snapshot, culprit))) return {};
  const auto size = static_cast<Rank>(snapshot.ranks.size());
  Waits waits(snapshot);
  Circuit circuit(size);
  std::map<const RankSet*, Circuit::Gate> gates;
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank == culprit) continue;
    const auto [entry, is_new] = gates.try_emplace(&waits.targets(rank));
    if (is_new) {
      std::vector<Circuit::Gate> inputs;
      const RankSet awaited = entry->first->among(RankSet(std::vector{Group{0, size}}));
      for (const Group run : awaited.runs()) inputs.push_back(circuit.any_of(run));
      entry->second = circuit.add(inputs, 1);
    }
    circuit.wire(rank, {entry->second}, 1);
  }
  circuit.settle();
  std::vector<Rank> held;
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank != culprit && circuit.is_open(rank)) held.push_back(rank);
  }
  return RankSet(std::move(held));
}

}  // namespace rmpipp
