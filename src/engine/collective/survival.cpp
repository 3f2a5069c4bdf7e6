#include "engine/collective/survival.h"

#include "diagnose/explain.h"

namespace rmpipp {
namespace {

// A dissent settles a vote, so its voter need not wait for ranks that may never join. It stays
// this long so that the others are not kept waiting while its R computes.
constexpr Seconds kDissentersPatience = 1;

}  // namespace

// For after a loss, when the engine's own loop can no longer run.
void Survival::wait_for(const Condition& done, Seconds patience) {
  const Seconds start = monotonic_now();
  for (Seconds waited = 0; waited < patience; waited = monotonic_now() - start) {
    advance();
    if (done()) return;
    sleep_for(backoff(waited));
  }
}

void Survival::note_loss() {
  if (std::exchange(has_lost_rank_, true)) return;
  mpi::revoke(comm_);
  advance();
}

void Survival::enrol(const mpi::Comm& comm, const SharedPart& part) {
  if (is_on()) latest_ = ballots_.emplace_back(std::make_shared<Ballot>(Ballot{&comm, part}));
}

void Survival::advance() {
  for (const auto& ballot : ballots_) {
    const bool is_over = ballot->part->is_over();
    if (!ballot->vote && !ballot->is_void() && (is_over || has_lost_rank_)) {
      ballot->dissents = !is_over;
      ballot->vote.emplace(*ballot->comm, is_over);
    }
    if (ballot->vote) ballot->outcome = ballot->vote->outcome();
  }
  ballots_.remove_if([](const auto& ballot) { return ballot->is_closed(); });
}

Survival::SharedPart Survival::end_alike(const std::function<SharedPart()>& take_part) {
  const auto is_closed = [this] { return latest_->is_closed(); };
  latest_.reset();
  try {
    take_part();
    waiter_.await(is_closed, {}, unwatched());
  } catch (const mpi::LostRank&) {
    if (!latest_) throw;
    note_loss();
    wait_for(is_closed, latest_->dissents ? kDissentersPatience : kForever);
  }
  const std::shared_ptr<Ballot> ballot = std::exchange(latest_, nullptr);
  if (ballot->outcome != true) throw Raised{explain_loss()};
  return ballot->part;
}

Fault Survival::explain_loss() {
  note_loss();
  std::vector<int> ranks;
  // The revocation can come before the news of who was lost.
  wait_for([&] { return !(ranks = mpi::lost_ranks(comm_)).empty(); }, kDissentersPatience);
  std::vector<Death> deaths;
  deaths.reserve(ranks.size());
  for (const Rank rank : ranks) deaths.push_back(job_.loss_of(rank));
  const std::string& call = context_.call.name;
  Fault fault = deaths.empty() ? make_fault(FaultKind::slave_died, call + "() failed: a rank died.")
                               : explain_deaths(call, deaths);
  fault.details.emplace_back(
      "A lost rank is not replaced, so no further MPI call can succeed. Save what this rank has, "
      "and call mpi.quit().");
  return fault;
}

void Survival::await_survivors() {
  if (!is_on()) return;
  mpi::Vote all_is_well(comm_, !has_lost_rank_);
  wait_for([&all_is_well] { return all_is_well.outcome().has_value(); }, kForever);
  if (!*all_is_well.outcome()) has_lost_rank_ = true;
}

}  // namespace rmpipp
