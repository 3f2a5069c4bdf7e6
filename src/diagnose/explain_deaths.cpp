// How slaves died, and what became of them.
#include <algorithm>
#include <csignal>

#include "diagnose/explain.h"
#include "diagnose/wording.h"

namespace rmpipp {
namespace {

constexpr std::size_t kDeathsShown = 3;
constexpr std::size_t kLogLinesShown = 10;

// A lost rank need not be a slave.
Party party_of(const std::vector<Death>& deaths, const std::vector<Rank>& ranks) {
  const bool any_lost = std::any_of(deaths.begin(), deaths.end(), [](const Death& death) {
    return death.kind == DeathKind::lost;
  });
  return {!any_lost, RankSet(ranks)};
}

void add_log(Lines& details, const Death& death) {
  const Lines& tail = death.log_tail;
  if (tail.empty()) {
    if (!death.log_path.empty()) details.push_back("Its log is " + death.log_path + ".");
    return;
  }
  details.push_back("Its log" + (death.log_path.empty() ? "" : ", " + death.log_path + ",") +
                    " ends:");
  const auto shown = static_cast<std::ptrdiff_t>(std::min(tail.size(), kLogLinesShown));
  append_lines(details, {tail.end() - shown, tail.end()}, "| ");
}

void add_outlook(Lines& details, const std::vector<Death>& deaths) {
  std::vector<Rank> given_up;
  std::vector<Rank> restarted;
  bool killed_from_outside = false;
  for (const Death& death : deaths) {
    if (death.kind == DeathKind::lost) continue;
    (death.kind == DeathKind::given_up ? given_up : restarted).push_back(death.rank);
    killed_from_outside |= death.kind == DeathKind::crashed && death.signal == SIGKILL;
  }
  if (killed_from_outside) {
    details.emplace_back("SIGKILL most often means that the host or the job ran out of memory.");
  }
  if (!given_up.empty()) {
    const Party party(true, RankSet(given_up));
    details.push_back(capitalize(party.name()) + " kept dying while starting and " +
                      party.pick("is", "are") +
                      " given up. Fix the cause, then close the slaves and spawn new ones.");
  }
  if (!restarted.empty()) {
    details.push_back(capitalize(Party(true, RankSet(restarted)).does("gets", "get")) +
                      " a new R with the attached packages, the shipped objects and the "
                      "mpi_setup() code. Other commands are not replayed.");
  }
}

}  // namespace

std::string account_of(const Death& death) {
  std::string text = capitalize(party_of({death}, {death.rank}).name());
  if (!death.host.empty()) text += " on " + death.host;
  if (death.pid > 0) text += " (pid " + std::to_string(death.pid) + ")";
  text += " " + describe(death);
  if (!death.call.empty()) {
    text += " in " + call_text(death.call);
  } else if (death.kind == DeathKind::crashed) {
    text += " while idle";
  }
  if (death.element > 0) text += ", at element " + std::to_string(death.element);
  if (death.rss > 0) text += "; it last used " + format_bytes(death.rss) + " of memory";
  return text + ".";
}

Fault explain_deaths(const std::string& call, const std::vector<Death>& deaths) {
  std::vector<Rank> ranks;
  ranks.reserve(deaths.size());
  for (const Death& death : deaths) ranks.push_back(death.rank);
  ranks = RankSet(ranks).list();

  const std::string news = party_of(deaths, ranks).name() + " died.";
  Fault fault =
      make_fault(FaultKind::slave_died,
                 call.empty() ? capitalize(news) : call_text(call) + " failed: " + news, ranks);
  fault.deaths = deaths;
  for (std::size_t i = 0; i < std::min(deaths.size(), kDeathsShown); ++i) {
    fault.details.push_back(account_of(deaths[i]));
    if (i == 0) add_log(fault.details, deaths[i]);
  }
  if (deaths.size() > kDeathsShown) {
    fault.details.push_back("The error's $deaths lists all " + std::to_string(deaths.size()) + ".");
  }
  add_outlook(fault.details, deaths);
  return fault;
}

}  // namespace rmpipp
