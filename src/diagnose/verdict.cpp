// Which ranks are stuck. Everything that could go on is marked, starting from the ranks that are
// not known to wait, and what stays unmarked is stuck.
//
// This holds for states taken at different times. Suppose that a stuck rank did go on, and take the
// first to do so. It was woken by a message from a stuck rank. That was either sent after the
// sender's state was taken, and then the sender went on earlier, or before, and then the two
// ranks' counts for that channel differ, so that its route is not quiet. For a collective, the
// members' rounds differ.
#include "diagnose/verdict.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "diagnose/circuit.h"
#include "diagnose/waits.h"

namespace rmpipp {
namespace {

// Says on which routes no message is in flight. By default that holds for all.
class Traffic {
 public:
  Traffic() = default;
  explicit Traffic(std::function<bool(Route)> is_quiet) : is_quiet_(std::move(is_quiet)) {}

  [[nodiscard]] bool is_still() const { return !is_quiet_; }
  [[nodiscard]] bool quiet(Route route) const { return is_still() || is_quiet_(route); }
  [[nodiscard]] bool quiet(Rank from, Rank to) const {
    return from == to || quiet(Route{{from, 1}, {to, 1}});
  }

 private:
  std::function<bool(Route)> is_quiet_;
};

bool waits_for_messages(const RankState& state) {
  return is_waiting(state) &&
         (state.wait.kind == WaitKind::messages || state.wait.kind == WaitKind::results);
}

// A rank's gate is open if the rank may act again. The waiters of one collective share a gate, and
// so do the any-source receives of one group, which keeps the circuit about linear in size.
class StuckSearch {
 public:
  // All but the `suspects` are known to be able to go on.
  StuckSearch(const Snapshot& snapshot, RankSet suspects, Traffic traffic)
      : snapshot_(snapshot),
        suspects_(std::move(suspects)),
        traffic_(std::move(traffic)),
        circuit_(snapshot.ranks.size()),
        open_(circuit_.open()) {
    const std::vector<Rank> ranks = suspects_.list();
    for (const Rank rank : ranks) note_listener(rank);
    for (const Rank rank : ranks) wire_rank(rank);
    circuit_.settle();
  }

  [[nodiscard]] std::vector<Rank> stuck() const {
    std::vector<Rank> ranks;
    bool any_waits = false;
    for (Rank rank = 0; rank < size(); ++rank) {
      if (circuit_.is_open(rank)) continue;
      ranks.push_back(rank);
      any_waits = any_waits || is_waiting(snapshot_.ranks[rank]);
    }
    if (!any_waits) ranks.clear();
    return ranks;
  }

 private:
  using Gate = Circuit::Gate;

  [[nodiscard]] Rank size() const { return static_cast<Rank>(snapshot_.ranks.size()); }
  [[nodiscard]] Gate gate_of(Rank rank) const { return circuit_.gate_of(rank); }

  void note_listener(Rank rank) {
    if (!waits_for_messages(snapshot_.ranks[rank])) return;
    for (const Need& need : snapshot_.ranks[rank].wait.needs) {
      if (need.from != kAnySource) continue;
      Group& listeners = listeners_.try_emplace(need.group, Group{rank, 1}).first->second;
      listeners.size = rank + 1 - listeners.first;
    }
  }

  void wire_rank(Rank rank) {
    const RankState& state = snapshot_.ranks[rank];
    const Activity activity = activity_of(state);
    const bool has_ended = activity == Activity::finished || activity == Activity::dead;
    if (has_ended && (!snapshot_.has_master || rank == 0)) {
      circuit_.wire(rank, {}, 1);
    } else if ((has_ended || activity == Activity::idle) && rank != 0) {
      // Even a slave that has finished answers when its master closes it.
      circuit_.wire(rank, {message_from(0, rank)}, 1);
    } else if (waits_in_collective(state)) {
      circuit_.wire(rank, {outcome_for(rank)}, 1);
    } else if (waits_for_messages(state)) {
      wire_needs(rank, state.wait);
    }
  }

  void wire_needs(Rank rank, const Wait& wait) {
    const bool needs_all = wait.quorum == Quorum::all || wait.needs.empty();
    std::vector<Gate> inputs;
    inputs.reserve(wait.needs.size());
    for (const Need& need : wait.needs) {
      inputs.push_back(need.from == kAnySource ? message_from_any(need.group)
                                               : messages_from(need.senders(), rank, needs_all));
    }
    circuit_.wire(rank, inputs, needs_all ? inputs.size() : 1);
  }

  [[nodiscard]] Gate message_from(Rank from, Rank to) const {
    return suspects_.contains(from) && traffic_.quiet(from, to) ? gate_of(from) : open_;
  }

  Gate messages_from(Group senders, Rank to, bool needs_all) {
    if (senders.size == 1) return message_from(senders.first, to);
    if (traffic_.is_still()) return needs_all ? circuit_.all_of(senders) : circuit_.any_of(senders);
    std::vector<Gate> inputs;
    for (Rank from = senders.first; senders.contains(from); ++from) {
      inputs.push_back(message_from(from, to));
    }
    return circuit_.add(inputs, needs_all ? inputs.size() : 1);
  }

  // One route serves all who listen to a group. They are stuck only if the whole group is, and then
  // all of its channels fall quiet.
  Gate message_from_any(Group group) {
    const Gate any_member = circuit_.any_of(group);
    return traffic_.quiet(Route{group, listeners_.at(group)}) ? any_member : open_;
  }

  Gate outcome_for(Rank rank) {
    const RankState& waiter = snapshot_.ranks[rank];
    // The master's news of a restart may end the wait.
    if (snapshot_.has_master && snapshot_.ranks[0].answered && !traffic_.quiet(0, rank)) {
      return open_;
    }
    const auto [entry, is_new] =
        all_arrive_.try_emplace({waiter.wait.comm, round_of(waiter, waiter.wait.comm)});
    if (is_new) {
      const std::vector<Gate> missing = missing_from(waiter);
      entry->second = circuit_.add(missing, missing.size());
    }
    return entry->second;
  }

  // The members that are yet to come to a collective, by their own account: an arrival that waits
  // at an inner rank of the tree hides nothing. None if the outcome is on its way, because a member
  // has heard it, has withdrawn or has died.
  [[nodiscard]] std::vector<Gate> missing_from(const RankState& waiter) const {
    const Wait& wait = waiter.wait;
    const std::uint64_t number = round_of(waiter, wait.comm);
    const bool has_round = find_round(waiter, wait.comm) != nullptr;
    std::optional<bool> may_be_through;
    std::vector<Gate> missing;
    for (Rank rank = wait.group.first; wait.group.contains(rank); ++rank) {
      const RankState& member = state_of(snapshot_, rank);
      const Round* round = find_round(member, wait.comm);
      if (round != nullptr && (round->number > number || round->is_leaving)) return {};
      if (snapshot_.has_master && activity_of(member) == Activity::dead) return {};
      if (attends(member, wait.comm)) continue;
      // One that has freed the communicator does not tell whether it did so after the collective.
      if (round == nullptr && has_round) {
        if (!may_be_through) may_be_through = may_be_told(wait);
        if (*may_be_through) continue;
      }
      missing.push_back(gate_of(rank));
    }
    return missing;
  }

  // True if a message may be on its way to one of those that wait in a collective.
  [[nodiscard]] bool may_be_told(const Wait& wait) const {
    for (Rank rank = wait.group.first; wait.group.contains(rank); ++rank) {
      const RankState& member = state_of(snapshot_, rank);
      if (!member.answered) return true;
      if (attends(member, wait.comm) && !traffic_.quiet(Route{wait.group, {rank, 1}})) return true;
    }
    return false;
  }

  const Snapshot& snapshot_;
  RankSet suspects_;
  Traffic traffic_;
  Circuit circuit_;
  Gate open_;
  std::map<Group, Group> listeners_;  // from the first to the last that waits for any member
  std::map<std::pair<CommId, std::uint64_t>, Gate> all_arrive_;  // by round
};

bool is_shown_quiet(const Snapshot& snapshot, Route route) {
  return std::binary_search(snapshot.quiet.begin(), snapshot.quiet.end(), route);
}

bool is_at_rest(const Snapshot& snapshot) {
  return is_shown_quiet(snapshot, all_routes(static_cast<Rank>(snapshot.ranks.size())));
}

}  // namespace

void assume_no_way_out(Snapshot& snapshot) {
  std::vector<Rank> full;
  for (const RankState& state : snapshot.ranks) {
    if (!state.held_back.empty()) full.push_back(state.rank);
  }
  for (RankState& state : snapshot.ranks) {
    if (state.polled && state.activity != Activity::dead) {
      state.activity = Activity::waiting;
      state.wait = *state.polled;
    }
    if (!is_waiting(state) || state.wait.kind != WaitKind::transfer) continue;
    std::vector<Need> needs;
    bool any_moves = false;
    for (const Need& need : state.wait.needs) {
      if (!need.is_moving) {
        needs.push_back(need);
        continue;
      }
      const std::size_t before = needs.size();
      for (auto peer = std::lower_bound(full.begin(), full.end(), need.from);
           peer != full.end() && need.senders().contains(*peer); ++peer) {
        if (snapshot.ranks[*peer].held_back.contains(state.rank)) {
          needs.push_back(moving_with(*peer));
        }
      }
      any_moves = any_moves || static_cast<Rank>(needs.size() - before) < need.peers;
    }
    if (state.wait.quorum != Quorum::all && any_moves) continue;
    fold_needs(needs);
    state.wait.kind = WaitKind::messages;
    state.wait.needs = std::move(needs);
  }
}

std::vector<Rank> find_suspects(const Snapshot& snapshot) {
  const Group everybody{0, static_cast<Rank>(snapshot.ranks.size())};
  return StuckSearch(snapshot, RankSet(std::vector{everybody}), {}).stuck();
}

std::vector<Route> find_routes(const Snapshot& snapshot) {
  std::vector<Route> routes;
  if (is_at_rest(snapshot)) return routes;
  const Traffic noting([&routes](Route route) {
    routes.push_back(route);
    return true;
  });
  const StuckSearch search(snapshot, RankSet(find_suspects(snapshot)), noting);
  return routes;
}

std::vector<Rank> find_stuck(const Snapshot& snapshot) {
  std::vector<Rank> suspects = find_suspects(snapshot);
  if (suspects.empty() || is_at_rest(snapshot)) return suspects;
  const Traffic shown([&snapshot](Route route) { return is_shown_quiet(snapshot, route); });
  return StuckSearch(snapshot, RankSet(std::move(suspects)), shown).stuck();
}

}  // namespace rmpipp
