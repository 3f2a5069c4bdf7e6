// Waits that could still end but have taken too long, and the rows of mpi_status().
#include <algorithm>
#include <map>

#include "diagnose/alike.h"
#include "diagnose/explain.h"
#include "diagnose/wording.h"

namespace rmpipp {
namespace {

constexpr std::size_t kCulpritsShown = 4;
constexpr const char* kTimeoutAdvice =
    "If the work needs longer, raise options(rmpipp.timeout) or RMPIPP_TIMEOUT.";

std::string doing(const RankState& state) {
  const Activity activity = activity_of(state);
  if (!state.answered && activity == Activity::running) return "busy outside rmpipp";
  const bool has_call = !state.call.empty() && activity != Activity::idle;
  if (!has_call) return name_of(activity);
  return name_of(activity) + std::string(activity == Activity::running ? " " : " in ") +
         call_text(state.call);
}

void add_culprits(Lines& details, const Snapshot& snapshot, const std::vector<Rank>& culprits) {
  const auto groups = group_alike(snapshot, culprits, true, [](const RankState& state) {
    return doing(state) + describe_stack(state.where.stack) + (lacks_cpu(state) ? "!" : "");
  });
  for (std::size_t i = 0; i < std::min(groups.size(), kCulpritsShown); ++i) {
    const RankState& first = state_of(snapshot, groups[i].ranks.front());
    const Party party(snapshot, groups[i].ranks);
    const std::string process = party.pick(describe_process(first), "");
    const std::string elements = describe_elements(snapshot, groups[i].ranks);
    details.push_back(capitalize(party.does("is ", "are ")) + doing(first) +
                      (elements.empty() ? "" : ", at " + elements) +
                      (process.empty() ? "." : " (" + process + ")."));
    if (!first.where.stack.empty()) {
      details.push_back("R stack: " + describe_stack(first.where.stack) +
                        (first.where.site.empty() ? "" : ", at " + first.where.site));
    }
    if (!first.held_back.empty()) {
      details.push_back(party.pick("It holds", "They hold") +
                        " as much unread data as options(rmpipp.buffer) allows, so senders wait.");
    }
    if (lacks_cpu(first)) {
      details.push_back(
          party.pick("It has", "They have") + " used no CPU for " +
          format_seconds(first.without_cpu) +
          ": look for a sleep, a lock, or a file or connection that does not answer.");
    }
  }
  if (groups.size() > kCulpritsShown) details.emplace_back("More ranks are busy; see the report.");
}

std::string timed_out_after(Seconds limit) {
  return "timed out after " + format_seconds(limit) + " of waiting";
}

// `verb` takes the ranks as its object.
std::string delay_headline(const RankState& waiter, const std::string& verb,
                           const Party& culprits) {
  return call_text(waiter.call) + " " + verb + " for " + culprits.name() + ".";
}

// The part that a timeout and a slow report share.
Fault explain_delay(const Snapshot& snapshot, Rank rank, const std::string& verb) {
  std::vector<Rank> culprits = find_culprits(snapshot, rank);
  if (culprits.empty()) culprits = waits_for(snapshot, rank);
  Fault fault = make_fault(
      FaultKind::timeout, delay_headline(state_of(snapshot, rank), verb, Party(snapshot, culprits)),
      culprits);
  add_culprits(fault.details, snapshot, culprits);
  return fault;
}

}  // namespace

Fault explain_timeout(const Snapshot& snapshot, Rank rank, Seconds limit) {
  Fault fault = explain_delay(snapshot, rank, timed_out_after(limit));
  fault.details.emplace_back(kTimeoutAdvice);
  return fault;
}

std::vector<Fault> share_timeout(const Snapshot& snapshot, const std::vector<Rank>& ranks) {
  const std::vector<Rank> culprits = find_culprits(snapshot, ranks);
  Fault shared = make_fault(FaultKind::timeout, {}, culprits);
  add_culprits(shared.details, snapshot, culprits);
  Waits waits(snapshot);
  std::vector<Fault> faults;
  for (const Rank rank : ranks) {
    const RankState& state = state_of(snapshot, rank);
    Fault& fault = faults.emplace_back(shared);
    if (culprits.empty()) fault.ranks = waits.targets(rank);
    fault.headline = delay_headline(state, timed_out_after(state.exceeded.value_or(0)),
                                    Party(snapshot.has_master, fault.ranks));
    fault.details.push_back("So many ranks have timed out that this names all who hold them up. " +
                            capitalize(name_rank(snapshot, rank)) + " waits for " +
                            Party(snapshot.has_master, waits.targets(rank)).name() + ".");
    fault.details.emplace_back(kTimeoutAdvice);
  }
  return faults;
}

Fault explain_slow(const Snapshot& snapshot, Rank rank) {
  return explain_delay(snapshot, rank,
                       "has waited " + format_seconds(state_of(snapshot, rank).seconds));
}

Fault explain_silence(const Snapshot& snapshot, Rank rank, const std::vector<Rank>& silent,
                      Seconds limit) {
  const Party party(snapshot, silent);
  Fault fault = make_fault(FaultKind::timeout,
                           call_text(state_of(snapshot, rank).call) +
                               " gave up: " + party.does("has", "have") + " been silent for " +
                               format_seconds(limit) + ".",
                           silent);
  std::map<bool, std::vector<Rank>> by_stopped;
  for (const Rank other : silent) {
    by_stopped[activity_of(state_of(snapshot, other)) == Activity::stopped].push_back(other);
  }
  for (const auto& [stopped, ranks] : by_stopped) {
    const Party some(snapshot, ranks);
    const std::string process = some.pick(describe_process(state_of(snapshot, ranks.front())), "");
    fault.details.push_back(
        capitalize(some.name()) + (process.empty() ? " " : " (" + process + ") ") +
        (stopped ? some.pick("is", "are") + " stopped by a signal or a debugger; SIGCONT resumes R."
                 : some.pick("does", "do") +
                       " not answer: the host may be down, cut off or out of memory."));
  }
  fault.details.emplace_back("To wait longer, raise options(rmpipp.silence) or RMPIPP_SILENCE.");
  return fault;
}

std::vector<StatusRow> status_rows(const Snapshot& snapshot) {
  Waits waits(snapshot);
  std::vector<StatusRow> rows;
  for (const RankState& state : snapshot.ranks) {
    if (snapshot.has_master && state.rank == 0) continue;
    rows.push_back({state.rank, state.host, state.pid, activity_of(state), state.call,
                    waits.targets(state.rank).text(), state.seconds, state.cpu, state.rss,
                    state.restarts, state.element});
  }
  return rows;
}

}  // namespace rmpipp
