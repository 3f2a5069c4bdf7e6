// Why a wait can never end.
#include <algorithm>
#include <map>
#include <set>

#include "diagnose/alike.h"
#include "diagnose/explain.h"
#include "diagnose/wording.h"

namespace rmpipp {
namespace {

constexpr std::size_t kWaitsShown = 6;
constexpr std::size_t kNearMatchesShown = 3;

// How an unread message fails to meet a need, if it fails in just one way.
std::string near_match(const Snapshot& snapshot, const Need& need, const Unread& unread) {
  const bool source_fits = need.from == kAnySource || need.senders().contains(unread.from);
  const bool tag_fits = need.tag == kAnyTag || need.tag == unread.tag;
  const bool comm_fits = need.comm == unread.comm;
  if (source_fits && comm_fits && !tag_fits) return "but waits for tag " + std::to_string(need.tag);
  if (source_fits && tag_fits && !comm_fits) return "but on another communicator";
  if (comm_fits && tag_fits && !source_fits) {
    return "but waits for " + name_rank(snapshot, need.from);
  }
  return {};
}

class Deadlock {
 public:
  Deadlock(const Snapshot& snapshot, const std::vector<Rank>& stuck, Rank caller)
      : snapshot_(snapshot), waits_(snapshot), stuck_(stuck), caller_(caller) {
    for (const Rank rank : waits_.targets(caller).list()) {
      if (is_stuck(rank)) direct_.push_back(rank);
    }
    waiters_.push_back(caller);
    for (const Rank rank : waits_.reach({caller}, [this](Rank rank) { return is_stuck(rank); })) {
      if (rank == caller) {
        caller_is_awaited_ = true;
      } else {
        (is_waiting(state(rank)) ? waiters_ : ends_).push_back(rank);
        if (activity_of(state(rank)) == Activity::finished) left_.push_back(rank);
      }
    }
  }

  Fault explain() {
    std::vector<Death> deaths;
    std::vector<Rank> failed;
    std::set<CommandId> waiting_commands;
    for (const Rank rank : waiters_) {
      if (rank != 0) waiting_commands.insert(state(rank).command_id);
    }
    for (const auto* ranks : {&ends_, &waiters_}) {
      for (const Rank rank : *ranks) {
        const RankState& other = state(rank);
        if (rank == caller_) continue;
        if (other.death) deaths.push_back(*other.death);
        if (other.error &&
            (!other.error->replied || waiting_commands.count(other.error->command_id) > 0)) {
          failed.push_back(rank);
        }
      }
    }
    if (!deaths.empty()) return explain_deaths(state(caller_).call, deaths);
    return failed.empty() ? explain_deadlock() : explain_error(RankSet(failed).list());
  }

 private:
  [[nodiscard]] const RankState& state(Rank rank) const { return state_of(snapshot_, rank); }
  [[nodiscard]] bool is_stuck(Rank rank) const {
    return std::binary_search(stuck_.begin(), stuck_.end(), rank);
  }
  [[nodiscard]] std::string call() const { return call_text(state(caller_).call); }
  [[nodiscard]] Deed deed() const {
    return waits_in_collective(state(caller_)) ? Deed::call : state(caller_).wait.deed;
  }
  [[nodiscard]] std::string opening() const { return call() + " can never finish: "; }

  Fault explain_error(const std::vector<Rank>& failed) {
    const SlaveError& error = *state(failed.front()).error;
    std::vector<Rank> same;
    std::vector<Rank> others;
    for (const Rank rank : failed) {
      (state(rank).error->message == error.message ? same : others).push_back(rank);
    }
    Fault fault =
        make_fault(FaultKind::slave_error,
                   opening() + Party(snapshot_, failed).name() + " stopped with an error.", failed);
    append_lines(fault.details,
                 {"Error on " + Party(snapshot_, same).name() + ": " + error.message});
    if (!error.traceback.empty()) {
      fault.details.push_back("Traceback: " + describe_stack(error.traceback));
    }
    if (!others.empty()) {
      fault.details.push_back(capitalize(Party(snapshot_, others).name()) +
                              " had other errors, which the report quotes.");
    }
    if (waiters_.size() > 1) add_waits(fault.details);
    return fault;
  }

  Fault explain_deadlock() {
    Fault fault = make_fault(FaultKind::deadlock, opening() + reason() + ".", direct_);
    // Ranks that wait for the caller in turn are not at fault if another has left.
    if (caller_is_awaited_ && !left_.empty()) fault.ranks = RankSet(left_);
    if (waiters_.size() > 1) add_waits(fault.details);
    const bool has_near_match = add_near_matches(fault.details);
    const auto in_collective = std::find_if(waiters_.begin(), waiters_.end(), [this](Rank rank) {
      return waits_in_collective(state(rank));
    });
    if (in_collective != waiters_.end()) {
      const auto is_elsewhere = [&](Rank rank) {
        return waits_in_collective(state(rank)) &&
               state(rank).wait.comm != state(*in_collective).wait.comm;
      };
      if (std::any_of(waiters_.begin(), waiters_.end(), is_elsewhere)) {
        fault.details.emplace_back("These collectives are on different communicators.");
      }
      fault.details.push_back(call_text(state(*in_collective).call) +
                              " is a collective: every rank has to call it.");
    } else if (!has_near_match) {
      fault.details.emplace_back(advice());
    }
    return fault;
  }

  [[nodiscard]] const char* advice() const {
    if (ends_.empty()) return "One of the ranks has to send before it receives.";
    if (waiters_.size() == 1 && state(caller_).wait.kind == WaitKind::results) {
      return "A slave that has left its loop takes no more commands. Close the slaves, and spawn "
             "new ones.";
    }
    if (!left_.empty()) {
      return "A rank has finished once it has called quit() or mpi.finalize(), or its script has "
             "ended.";
    }
    if (waiters_.size() == 1 && activity_of(state(ends_.front())) == Activity::idle) {
      return "A slave sends only when a command tells it to, as in "
             "mpi.bcast.cmd(mpi.send.Robj(...)).";
    }
    return "Every receive needs a send with the same tag on the rank that it names.";
  }

  std::string reason() {
    if (waiters_.size() == 1) {
      if (ends_.empty()) return name_rank(snapshot_, caller_) + " waits for itself";
      return describe_ends(false) + " and will not " + name_of(deed());
    }
    const std::vector<Rank> cycle = caller_is_awaited_ && ends_.empty() ? waiters_ : find_cycle();
    const std::string lead = left_.empty() ? "" : describe_ends(false) + ", and ";
    if (cycle.size() == 1) return lead + name_rank(snapshot_, cycle.front()) + " waits for itself";
    if (!cycle.empty()) return lead + Party(snapshot_, cycle).name() + " wait for each other";
    const Party waiting(snapshot_, {waiters_.begin() + 1, waiters_.end()});
    return waiting.does("waits for ", "wait for ") + describe_ends(true);
  }

  // "slaves 1-4 are idle", or as an object, "slaves 1-4, which are idle".
  [[nodiscard]] std::string describe_ends(bool as_object) const {
    std::map<Activity, std::vector<Rank>> by_activity;
    for (const Rank rank : ends_) by_activity[activity_of(state(rank))].push_back(rank);
    Lines clauses;
    for (const auto& [activity, ranks] : by_activity) {
      const Party party(snapshot_, ranks);
      const std::string verb =
          activity == Activity::finished ? party.pick("has ", "have ") : party.pick("is ", "are ");
      clauses.push_back(party.name() + (as_object ? ", which " : " ") + verb + name_of(activity));
    }
    return join(clauses, " and ");
  }

  // The cycle that is met by always going on to the first stuck rank that waits too.
  std::vector<Rank> find_cycle() {
    std::vector<Rank> path;
    std::map<Rank, std::ptrdiff_t> positions;
    for (Rank rank = caller_; rank != kNoRank; rank = next_waiter(rank)) {
      const auto [position, is_new] = positions.try_emplace(rank, path.size());
      if (!is_new) return {path.begin() + position->second, path.end()};
      path.push_back(rank);
    }
    return {};
  }

  Rank next_waiter(Rank waiter) {
    for (const Group run : waits_.targets(waiter).runs()) {
      for (Rank rank = run.first; run.contains(rank); ++rank) {
        if (is_stuck(rank) && is_waiting(state(rank))) return rank;
      }
    }
    return kNoRank;
  }

  void add_waits(Lines& details) const {
    std::vector<Rank> shown = RankSet(waiters_).list();
    // That a master waits for its slaves' replies goes without saying.
    if (shown.front() == 0 && caller_ == 0 && state(0).wait.kind == WaitKind::results) {
      shown.erase(shown.begin());
    }
    const auto groups = group_alike(snapshot_, shown, true, [](const RankState& waiter) {
      return waiter.call + '\n' + waiter.where.site;
    });
    for (std::size_t i = 0; i < std::min(groups.size(), kWaitsShown); ++i) {
      const RankState& first = state(groups[i].ranks.front());
      const std::string& site = first.where.site;
      details.push_back(capitalize(Party(snapshot_, groups[i].ranks).does("waits", "wait")) +
                        " in " + call_text(first.call) + " for " + groups[i].awaited +
                        (site.empty() ? "." : ", at " + site + "."));
    }
    if (groups.size() > kWaitsShown) details.emplace_back("More ranks wait; see the report.");
  }

  bool add_near_matches(Lines& details) const {
    std::size_t found = 0;
    for (const Rank rank : waiters_) {
      const std::string text = first_near_match(state(rank));
      if (text.empty()) continue;
      details.push_back(text);
      if (++found == kNearMatchesShown) break;
    }
    return found > 0 || add_misdirected(details);
  }

  // A message that the caller waits for may have gone to another rank.
  bool add_misdirected(Lines& details) const {
    const Wait& wait = state(caller_).wait;
    if (wait.kind != WaitKind::messages || wait.needs.size() != 1) return false;
    const Need& need = wait.needs.front();
    if (need.peers != 1) return false;
    for (const Rank rank : stuck_) {
      for (const Unread& unread : state(rank).unread) {
        if (rank == caller_ || unread.from != need.from || unread.tag != need.tag) continue;
        details.push_back(capitalize(name_rank(snapshot_, unread.from)) +
                          " has sent a message with tag " + std::to_string(unread.tag) + " to " +
                          name_rank(snapshot_, rank) +
                          (unread.comm == need.comm ? "" : ", on another communicator") +
                          ", where it lies unread.");
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] std::string first_near_match(const RankState& waiter) const {
    if (waiter.wait.kind != WaitKind::messages) return {};
    std::string best;
    for (const Unread& unread : waiter.unread) {
      for (const Need& need : waiter.wait.needs) {
        const std::string difference = near_match(snapshot_, need, unread);
        if (difference.empty()) continue;
        const std::string text = capitalize(name_rank(snapshot_, waiter.rank)) +
                                 " has an unread message from " +
                                 name_rank(snapshot_, unread.from) + " with tag " +
                                 std::to_string(unread.tag) + ", " + difference + ".";
        // A wrong tag is the likeliest slip.
        if (need.tag != kAnyTag && need.tag != unread.tag) return text;
        if (best.empty()) best = text;
      }
    }
    return best;
  }

  const Snapshot& snapshot_;
  Waits waits_;
  const std::vector<Rank>& stuck_;
  Rank caller_;
  bool caller_is_awaited_ = false;
  std::vector<Rank> direct_;   // the stuck ranks that the caller waits for
  std::vector<Rank> waiters_;  // the caller, then the waiting ranks that it hangs on
  std::vector<Rank> left_;     // those of ends_ that have finished
  std::vector<Rank> ends_;     // the ranks that it hangs on and that do not wait
};

}  // namespace

Fault explain_stuck(const Snapshot& snapshot, const std::vector<Rank>& stuck, Rank rank) {
  return Deadlock(snapshot, stuck, rank).explain();
}

Fault share_fault(Fault fault, const Snapshot& snapshot, Waits& waits, const RankSet& stuck,
                  Rank explained, Rank rank) {
  const std::string call = call_text(state_of(snapshot, explained).call);
  fault.headline.replace(0, call.size(), call_text(state_of(snapshot, rank).call));
  if (fault.kind != FaultKind::deadlock) return fault;
  fault.ranks = waits.targets(rank).among(stuck);
  // What holds up the other rank may be another knot than this one's.
  fault.details.push_back("So many ranks are stuck that this explains the wait of " +
                          name_rank(snapshot, explained) + ". " +
                          capitalize(name_rank(snapshot, rank)) + " waits for " +
                          Party(snapshot.has_master, fault.ranks).name() + ".");
  return fault;
}

}  // namespace rmpipp
