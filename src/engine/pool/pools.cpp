// Opening and closing a pool, on the master and on its slaves.
#include <algorithm>

#include "engine/engine.h"
#include "engine/watchdog.h"
#include "watch/explain.h"
#include "watch/rank_set.h"
#include "watch/wording.h"

namespace rmpipp {
namespace {

constexpr int kPoolTag = 3;
// Slaves that are told to stop at once have this long beyond the grace period.
constexpr Seconds kForcedClose = 1;

std::vector<Rank> absent(const Job& job, const std::set<Rank>& present) {
  std::vector<Rank> ranks;
  for (Rank rank = 1; rank < job.size(); ++rank) {
    if (present.count(rank) == 0) ranks.push_back(rank);
  }
  return ranks;
}

Fault explain_failed_start(const std::vector<Death>& failures) {
  std::vector<Rank> ranks;
  ranks.reserve(failures.size());
  for (const Death& failure : failures) ranks.push_back(failure.rank);
  std::sort(ranks.begin(), ranks.end());
  const Death& first = failures.front();
  Fault fault = make_fault(FaultKind::spawn,
                           std::string("R could not start on slave") +
                               (ranks.size() > 1 ? "s " : " ") + RankSet(ranks).text() + ".",
                           ranks);
  fault.details = {"On " + first.host + " it ended with " +
                   (first.signal != 0 ? "signal " + std::to_string(first.signal)
                                      : "status " + std::to_string(first.exit_status)) +
                   (first.log_tail.empty() ? ", and printed nothing." : ", and printed:")};
  for (const std::string& line : first.log_tail) fault.details.push_back("  " + line);
  fault.details.emplace_back("Every host needs the same R and rmpipp: mpi_doctor() checks that.");
  return fault;
}

Fault explain_slow_start(const Snapshot& snapshot, const std::vector<Rank>& late, Seconds limit) {
  Fault fault =
      make_fault(FaultKind::spawn,
                 "The spawn has made no progress for " + format_seconds(limit) +
                     " while waiting for R to start on slaves " + RankSet(late).text() + ".",
                 late);
  std::map<std::string, std::vector<Rank>> by_host;
  for (const Rank rank : late) by_host[snapshot.ranks[rank].host].push_back(rank);
  for (const auto& [host, ranks] : by_host) {
    const RankState& first = snapshot.ranks[ranks.front()];
    fault.details.push_back(host + " (slaves " + RankSet(ranks).text() + "): " +
                            (!first.answered          ? "no answer"
                             : first.log_tail.empty() ? "R runs, and has printed nothing"
                                                      : "R last printed " + first.log_tail.back()));
  }
  fault.details.emplace_back("For a slow file system, raise options(rmpipp.spawn_timeout).");
  return fault;
}

}  // namespace

void Engine::add_pool(CommNumber number, Job& job, const Open& open) {
  job.enlist(open.supervised);
  job.open_pool(open.count, open.epoch);
  const watchdog::Guard guard("for the slaves to form a communicator",
                              "A host may be unreachable: mpi_doctor() checks the hosts.",
                              open.limits.spawn_timeout, watchdog::Remedy::end_process);
  const auto id = static_cast<std::uint64_t>(open.epoch) * 2;
  const Group group{0, open.count + 1};
  CommInfo& info =
      add_checked(number, job, CommId{id}, group, job.comm().range(0, group.size, kPoolTag)).info;
  info.pool = true;
  info.supervised = open.supervised;
  if (job.rank() == 0 || open.keeps_world) return;
  // A slave's communicator 0 holds the slaves alone, as it does after MPI's own spawn.
  remove_comm(kWorld);
  add_checked(kWorld, job, CommId{id + 1}, {1, open.count},
              job.comm().range(1, open.count, kPoolTag));
}

void Engine::await_ready(Job& job) {
  const Roster& roster = job.roster();
  const Seconds limit = context_.limits.spawn_timeout;
  while (static_cast<Rank>(roster.ready.size()) + 1 < job.size()) {
    const std::size_t before = roster.ready.size();
    const auto has_progressed = [&] { return roster.ready.size() > before; };
    if (await(job, has_progressed, {}, {Activity::running, true, limit})) continue;
    const Snapshot& snapshot = survey_now(job, Detail::full);
    Fault fault = explain_slow_start(snapshot, absent(job, roster.ready), limit);
    job.judge().file_report(fault, "spawn", snapshot);
    throw Raised{std::move(fault), {}};
  }
  if (!roster.failed_starts.empty()) throw Raised{explain_failed_start(roster.failed_starts), {}};
}

void Engine::run(const OpenPool& wanted, Payloads& /*none*/, Reply& reply) {
  if (home().is_slave())
    throw Error("A slave cannot spawn slaves of its own. Spawn on the master.");
  check_unused(wanted.into);
  Job& job = find_crew(wanted, reply);
  const Open open{Epoch{static_cast<std::uint64_t>(job.stamp().epoch) + 1},
                  std::min(wanted.count, job.capacity() - 1),
                  wanted.supervised,
                  wanted.launch,
                  context_.limits,
                  wanted.keeps_world};
  for (Rank rank = 1; rank <= open.count; ++rank) job.send(rank, open);
  deliver(job, 1);
  add_pool(wanted.into, job, open);
  try {
    await_ready(job);
  } catch (const Raised&) {
    close_pool(job, false);
    throw;
  }
  // This is the last known state until there is a wait.
  survey_now(job, Detail::brief);
}

void Engine::run(const Adopt& /*adopt*/, Payloads& /*none*/, Reply& /*reply*/) {
  if (home().has_master()) return;
  if (comm_at(kWorld).job == nullptr) {
    throw Error("Ranks cannot become slaves under options(rmpipp.check = FALSE). Remove it.");
  }
  Fingerprint print;
  print.operation = Collective::adopt;
  collect(comm_at(kWorld), print);
  home().enlist(false);
}

void Engine::remove_pool(Job& job) {
  std::vector<CommNumber> numbers;
  for (const auto& [number, comm] : comms_) {
    if (job.is_slave() || (comm.job == &job && number != kWorld)) numbers.push_back(number);
  }
  for (const CommNumber number : numbers) remove_comm(number);
  for (auto ticket = tickets_.begin(); ticket != tickets_.end();) {
    ticket = ticket->second.job == &job ? tickets_.erase(ticket) : std::next(ticket);
  }
  job.close_pool();
}

void Engine::close_pool(Job& job, bool finish) {
  const auto is_closed = [&job] {
    return static_cast<Rank>(job.roster().closed.size()) + 1 == job.size();
  };
  const auto describe = [&job] {
    Wait wait;
    wait.kind = WaitKind::results;
    for (const Rank rank : absent(job, job.roster().closed)) {
      wait.needs.push_back({rank, kAnyTag, {}, {0, job.size()}});
    }
    return wait;
  };
  std::optional<Raised> failure;
  try {
    if (finish) job.announce(Close{true});
    if (finish) await(job, is_closed, describe);
  } catch (Raised& raised) {
    failure = std::move(raised);
  }
  if (!is_closed()) {
    job.announce(Close{false});
    job.is_broken = !await(job, is_closed, {},
                           {Activity::running, false, context_.limits.grace + kForcedClose});
  }
  for (const auto& [rank, death] : job.deaths().pending()) {
    const Fault fault = explain_deaths("", {death});
    notices_.push_back({NoticeKind::died, rank, death.call, fault.headline, fault.details});
  }
  std::move(job.notices().begin(), job.notices().end(), std::back_inserter(notices_));
  job.notices().clear();
  closed_after_fault_ = job.roster().has_seen_fault;
  remove_pool(job);
  watchdog::forget();
  if (job.is_spawned() && !job.is_supervised(1) && !job.is_broken) dismiss(job);
  if (failure) throw std::move(*failure);
}

void Engine::run(const ClosePool& close, Payloads& /*none*/, Reply& reply) {
  Communicator& comm = comm_at(close.comm);
  if (!comm.info.pool || comm.job->is_slave()) {
    throw Error("Only the master can close slaves, by the communicator that it spawned them on.");
  }
  close_pool(*comm.job, close.finish);
  reply.numbers = {closed_after_fault_ ? 1 : 0};
}

std::optional<Open> Engine::join_pool() {
  Roster& roster = home().roster();
  await(home(), [&roster] { return roster.invitation || roster.dismissed; }, {},
        {Activity::idle, false});
  std::optional<Open> open = std::exchange(roster.invitation, std::nullopt);
  if (open) add_pool(kPoolComm, home(), *open);
  return open;
}

void Engine::say_ready(std::int32_t pid, std::optional<Death> failure) {
  if (std::exchange(home().roster().has_said_ready, true)) return;
  home().send(0, Ready{pid, std::move(failure)});
}

void Engine::leave_pool() {
  Job& job = home();
  job.roster().has_left = true;
  await(job, [&job] { return job.inbox().is_closing(); }, {}, {Activity::finished, false});
  job.send(0, Closed{});
  remove_pool(job);
}

}  // namespace rmpipp
