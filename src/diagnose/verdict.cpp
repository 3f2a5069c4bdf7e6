// Which ranks are stuck. Everything that could go on is marked, starting from the ranks that are
// not known to wait, and what stays unmarked is stuck.
//
// This holds for states taken at different times. Suppose that a stuck rank did go on, and take the
// first to do so. It was woken by a message from a stuck rank. That was either sent after the
// sender's state was taken, and then the sender went on earlier, or before, and then the two
// ranks' counts for that channel differ. For a collective, the members' rounds differ.
#include "diagnose/verdict.h"

#include <algorithm>
#include <map>
#include <utility>

#include "diagnose/waits.h"

namespace rmpipp {
namespace {

// The channels on which a message is, or may be, in flight.
class Traffic {
 public:
  explicit Traffic(const Snapshot& snapshot) : busy_senders_(snapshot.ranks.size()) {
    for (Rank rank = 0; holds(rank); ++rank) {
      for (const Channel& near : snapshot.ranks[rank].channels) {
        if (!holds(near.peer) || near.peer == rank) continue;
        const Channel far = channel_to(snapshot.ranks[near.peer], rank);
        if (near.sent != far.received) busy_senders_[near.peer].push_back(rank);
        if (near.received != far.sent) busy_senders_[rank].push_back(near.peer);
      }
    }
    for (auto& senders : busy_senders_) std::sort(senders.begin(), senders.end());
  }

  [[nodiscard]] bool quiet(Group from, Rank to) const {
    if (!holds(to)) return false;
    const auto& senders = busy_senders_[to];
    const auto first = std::lower_bound(senders.begin(), senders.end(), from.first);
    return first == senders.end() || !from.contains(*first);
  }
  [[nodiscard]] bool quiet(Rank from, Rank to) const { return quiet(Group{from, 1}, to); }

 private:
  [[nodiscard]] bool holds(Rank rank) const {
    return rank >= 0 && static_cast<std::size_t>(rank) < busy_senders_.size();
  }

  static Channel channel_to(const RankState& state, Rank peer) {
    const auto found =
        std::lower_bound(state.channels.begin(), state.channels.end(), peer,
                         [](const Channel& channel, Rank rank) { return channel.peer < rank; });
    return found != state.channels.end() && found->peer == peer ? *found : Channel{peer, 0, 0};
  }

  std::vector<std::vector<Rank>> busy_senders_;  // by receiver
};

// Gates, each of which opens once enough of its inputs have.
class Circuit {
 public:
  using Gate = std::size_t;

  explicit Circuit(std::size_t gates) : gates_(gates) {}

  Gate add() {
    gates_.emplace_back();
    return gates_.size() - 1;
  }
  void wire(Gate gate, const std::vector<Gate>& inputs, std::size_t enough) {
    gates_[gate].lacking = enough;
    for (const Gate input : inputs) gates_[input].outputs.push_back(gate);
  }
  void settle() {
    std::vector<Gate> opened;
    for (Gate gate = 0; gate < gates_.size(); ++gate) {
      if (is_open(gate)) opened.push_back(gate);
    }
    while (!opened.empty()) {
      const Gate gate = opened.back();
      opened.pop_back();
      for (const Gate output : gates_[gate].outputs) {
        if (!is_open(output) && --gates_[output].lacking == 0) opened.push_back(output);
      }
    }
  }
  [[nodiscard]] bool is_open(Gate gate) const { return gates_[gate].lacking == 0; }

 private:
  struct Wiring {
    std::size_t lacking = 0;
    std::vector<Gate> outputs;
  };
  std::vector<Wiring> gates_;
};

// A rank's gate is open if the rank may act again. The waiters of one collective share a gate, and
// so do the any-source receives of one group, which keeps the circuit linear in size.
class StuckSearch {
 public:
  explicit StuckSearch(const Snapshot& snapshot)
      : snapshot_(snapshot),
        traffic_(snapshot),
        circuit_(snapshot.ranks.size()),
        open_(circuit_.add()) {
    for (Rank rank = 0; rank < size(); ++rank) wire_rank(rank);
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
  [[nodiscard]] Gate gate_of(Rank rank) const { return rank >= 0 && rank < size() ? rank : open_; }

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
    } else if (activity == Activity::waiting &&
               (state.wait.kind == WaitKind::messages || state.wait.kind == WaitKind::results)) {
      wire_needs(rank, state.wait);
    }
  }

  void wire_needs(Rank rank, const Wait& wait) {
    std::vector<Gate> inputs;
    inputs.reserve(wait.needs.size());
    for (const Need& need : wait.needs) {
      inputs.push_back(need.from == kAnySource ? message_from_any(need.group, rank)
                                               : message_from(need.from, rank));
    }
    const bool needs_all = wait.quorum == Quorum::all || inputs.empty();
    circuit_.wire(rank, inputs, needs_all ? inputs.size() : 1);
  }

  [[nodiscard]] Gate message_from(Rank from, Rank to) const {
    return traffic_.quiet(from, to) ? gate_of(from) : open_;
  }

  Gate message_from_any(Group group, Rank to) {
    if (!traffic_.quiet(group, to)) return open_;
    const auto [entry, is_new] = any_member_.try_emplace({group.first, group.size});
    if (is_new) {
      std::vector<Gate> members;
      for (Rank rank = group.first; group.contains(rank); ++rank) members.push_back(gate_of(rank));
      entry->second = circuit_.add();
      circuit_.wire(entry->second, members, 1);
    }
    return entry->second;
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
      entry->second = circuit_.add();
      circuit_.wire(entry->second, missing, missing.size());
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
      if (attends(member, wait.comm) && !traffic_.quiet(wait.group, rank)) return true;
    }
    return false;
  }

  const Snapshot& snapshot_;
  Traffic traffic_;
  Circuit circuit_;
  Gate open_;
  std::map<std::pair<Rank, Rank>, Gate> any_member_;
  std::map<std::pair<CommId, std::uint64_t>, Gate> all_arrive_;  // by round
};

}  // namespace

void assume_no_way_out(Snapshot& snapshot) {
  for (RankState& state : snapshot.ranks) {
    if (state.polled && state.activity != Activity::dead) {
      state.activity = Activity::waiting;
      state.wait = *state.polled;
    }
    if (!is_waiting(state) || state.wait.kind != WaitKind::transfer) continue;
    std::vector<Need> needs;
    for (const Need& need : state.wait.needs) {
      const std::vector<Rank>& held = state_of(snapshot, need.from).held_back;
      if (!need.is_moving || std::binary_search(held.begin(), held.end(), state.rank)) {
        needs.push_back(need);
      }
    }
    if (state.wait.quorum != Quorum::all && needs.size() < state.wait.needs.size()) continue;
    state.wait.kind = WaitKind::messages;
    state.wait.needs = std::move(needs);
  }
}

std::vector<Rank> find_stuck(const Snapshot& snapshot) { return StuckSearch(snapshot).stuck(); }

}  // namespace rmpipp
