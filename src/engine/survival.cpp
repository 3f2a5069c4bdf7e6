#include "engine/survival.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "mpi/tolerance.h"
#include "watch/explain.h"

namespace rmpipp::survival {
namespace {

// A dissent settles a vote, so its voter need not wait for ranks that may never join. It stays
// this long so that the others are not kept waiting while its R computes.
constexpr Seconds kDissentersPatience = 1;

struct Ballot {
  MPI_Comm comm = MPI_COMM_NULL;
  std::shared_ptr<Participation> part;
  std::optional<mpi::Vote> vote;
  std::optional<bool> outcome;
  bool dissents = false;

  [[nodiscard]] bool is_void() const {
    return !vote && part->stage == Participation::Stage::over && part->fault;
  }
  [[nodiscard]] bool is_closed() const { return outcome || is_void(); }
};

struct State {
  std::deque<std::shared_ptr<Ballot>> ballots;
  std::shared_ptr<Ballot> latest;
  bool has_lost_rank = false;
};

// Never freed: MPI may write to a vote until the process ends.
State& state() {
  static auto* const only = new State;
  return *only;
}

// For after a loss, when the engine's own loop can no longer run.
void wait_for(const std::function<bool()>& done, Seconds patience) {
  const Seconds start = monotonic_now();
  for (Seconds waited = 0; waited < patience; waited = monotonic_now() - start) {
    advance();
    if (done()) return;
    std::this_thread::sleep_for(std::chrono::duration<Seconds>(backoff(waited)));
  }
}

void note_loss(Job& job) {
  if (std::exchange(state().has_lost_rank, true)) return;
  mpi::revoke(job.comm().get());
  advance();
}

std::vector<Death> deaths_in(Job& job) {
  std::vector<int> ranks;
  // The revocation can come before the news of who was lost.
  const auto are_known = [&] {
    int unused = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &unused, MPI_STATUS_IGNORE);
    ranks = mpi::lost_ranks(job.comm().get());
    return !ranks.empty();
  };
  wait_for(are_known, kDissentersPatience);
  std::vector<Death> deaths(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    deaths[i].rank = ranks[i];
    deaths[i].kind = DeathKind::lost;
    deaths[i].host = job.member(ranks[i]).host;
    deaths[i].pid = job.member(ranks[i]).pid;
  }
  return deaths;
}

}  // namespace

bool has_lost_rank() { return state().has_lost_rank; }

bool is_loss(const Error& error) {
  const auto* failure = dynamic_cast<const mpi::Failure*>(&error);
  return failure != nullptr && failure->is_lost_rank();
}

void admit(Job& job, const Action& action) {
  if (has_lost_rank() && !std::holds_alternative<Describe>(action) &&
      !std::holds_alternative<Finalize>(action) && !std::holds_alternative<Abort>(action)) {
    throw Raised{mourn(job), {}};
  }
}

void enrol(Job& job, MPI_Comm comm, const std::shared_ptr<Participation>& part) {
  if (!mpi::survives_lost_ranks() || job.has_master()) return;
  state().latest = state().ballots.emplace_back(std::make_shared<Ballot>());
  state().latest->comm = comm;
  state().latest->part = part;
}

void advance() {
  auto& ballots = state().ballots;
  for (const auto& ballot : ballots) {
    const bool is_over = ballot->part->stage == Participation::Stage::over;
    if (!ballot->vote && !ballot->is_void() && (is_over || has_lost_rank())) {
      ballot->dissents = !is_over;
      ballot->vote.emplace(ballot->comm, is_over);
    }
    if (ballot->vote) ballot->outcome = ballot->vote->outcome();
  }
  const auto is_closed = [](const auto& ballot) { return ballot->is_closed(); };
  ballots.erase(std::remove_if(ballots.begin(), ballots.end(), is_closed), ballots.end());
}

std::vector<Item> collect_uniformly(Engine& engine, Job& job,
                                    const std::function<std::vector<Item>()>& collect) {
  if (!mpi::survives_lost_ranks() || job.has_master()) return collect();
  std::optional<std::vector<Item>> items;
  const auto is_closed = [] { return state().latest->is_closed(); };
  state().latest.reset();
  try {
    items = collect();
    engine.await(job, is_closed, {}, {Activity::running, false});
  } catch (const mpi::Failure& failure) {
    if (!failure.is_lost_rank() || !state().latest) throw;
    note_loss(job);
    wait_for(is_closed, state().latest->dissents ? kDissentersPatience : kForever);
  }
  const std::shared_ptr<Ballot> ballot = std::exchange(state().latest, nullptr);
  if (ballot->outcome != true) throw Raised{mourn(job), {}};
  if (items) return std::move(*items);
  for (const Item& item : ballot->part->items) {
    if (!item.problem.empty()) throw Error(item.problem);
  }
  return std::move(ballot->part->items);
}

Fault mourn(Job& job) {
  note_loss(job);
  const std::vector<Death> deaths = deaths_in(job);
  const std::string& call = job.context().call;
  Fault fault = deaths.empty() ? make_fault(FaultKind::slave_died, call + "() failed: a rank died.")
                               : explain_deaths(call, deaths);
  fault.details.emplace_back(
      "A lost rank is not replaced, so no further MPI call can succeed. Save what this rank has, "
      "and call mpi.quit().");
  return fault;
}

void await_survivors(Job& job) {
  if (!mpi::survives_lost_ranks() || job.has_master()) return;
  mpi::Vote all_is_well(job.comm().get(), !has_lost_rank());
  wait_for([&all_is_well] { return all_is_well.outcome().has_value(); }, kForever);
  if (!*all_is_well.outcome()) state().has_lost_rank = true;
}

}  // namespace rmpipp::survival
