#include "engine/detector/survey.h"

#include <algorithm>

#include "diagnose/verdict.h"
#include "engine/core/watchdog.h"

namespace rmpipp {
namespace {

// For the next answer, not for all: on a crowded host, ranks answer one after the other.
constexpr Seconds kBriefPatience = 0.2;
constexpr Seconds kFullPatience = 0.45;
// A supervisor answers at once, so one that has not for this long is out of reach.
constexpr Seconds kUnreachableAfter = 2;

std::vector<Route> routes_for(const Query& query, const Snapshot& snapshot) {
  std::vector<Route> routes = find_routes(snapshot);
  if (!query.is_for(Errand::stall)) return routes;
  Snapshot stalled = snapshot;
  assume_no_way_out(stalled);
  const std::vector<Route> more = find_routes(stalled);
  routes.insert(routes.end(), more.begin(), more.end());
  return routes;
}

}  // namespace

std::uint64_t Survey::request(Detail detail, std::optional<Errand> errand, Seconds lease) {
  if (!wanted_) wanted_ = Query{};
  wanted_->detailed = wanted_->detailed || detail == Detail::full;
  if (errand && !wanted_->is_for(*errand)) wanted_->errands.push_back(*errand);
  wanted_->lease = std::max(wanted_->lease, lease);
  return begun_ + 1;
}

Seconds Survey::lease_left() const { return std::max(0.0, leased_until_ - context_.clock.now()); }

// A rank that is away finds out when it gets no reply to its update.
void Survey::give_up_lease() {
  if (wanted_) wanted_->lease = 0;
  if (run_) run_->query.lease = 0;
  if (lease_left() <= kShortLease) return;
  leased_until_ = 0;
  for (Rank rank = 0; rank < static_cast<Rank>(peers_.size()); ++rank) {
    if (rank != job_.rank && !peers_[rank].is_away) wire_.send(rank, Lease{0});
  }
}

void Survey::ask(Rank rank) {
  peers_[rank].asked_at = context_.clock.now();
  Query query = run_->query;
  query.lease = lease_left();
  query.routes = run_->audit.routes_of(rank);
  wire_.send(rank, std::move(query));
}

void Survey::begin(Query query, bool is_repeat) {
  const Rank size = job_.size();
  const Seconds now = context_.clock.now();
  query.survey = ++censuses_;
  if (query.lease > 0) leased_until_ = now + query.lease;
  std::vector<Route> routes;
  if (!query.errands.empty()) {
    routes.swap(routes_);
    routes.push_back(all_routes(size));
  }
  run_ = Census{std::move(query),
                {std::move(routes), size},
                is_repeat,
                now,
                monotonic_now(),
                0,
                std::vector<RankState>(size)};
  peers_.resize(size);
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank == job_.rank) continue;
    // A rank that is busy gets one query, not one for each survey, and holds up only the first.
    const bool is_away = peers_[rank].is_away;
    if (!is_away) ask(rank);
    if (!is_away || job_.is_supervised(rank)) ++run_->missing;
  }
  // This rank may compute from now until SIGTERM, and never see the answers.
  if (censuses_ == 1) remember_members();
}

void Survey::remember_members() {
  peers_.resize(job_.size());
  Snapshot unanswered{job_.has_master, {}};
  for (Rank rank = 0; rank < job_.size(); ++rank) unanswered.ranks.push_back(stand_in(rank));
  remember(unanswered, false);
}

void Survey::accept(Delivery& delivery) {
  if (auto* answer = std::get_if<Answer>(&delivery.message)) {
    accept_answer(delivery.from, *answer);
  } else if (auto* update = std::get_if<Update>(&delivery.message)) {
    accept_update(delivery.from, std::move(update->state));
  } else {
    respondent_.accept(delivery);
  }
}

void Survey::accept_answer(Rank from, Answer& answer) {
  if (from >= static_cast<Rank>(peers_.size())) return;
  const bool was_away = peers_[from].is_away;
  peers_[from] = {std::nullopt, false, answer.state.pid, answer.state.restarts};
  if (!run_) return accept_update(from, std::move(answer.state));
  if (answer.survey != run_->query.survey) {
    if (was_away && !job_.is_supervised(from)) ++run_->missing;
    if (was_away) ask(from);
    return;
  }
  lookout_.forget(from);
  run_->audit.add(from, answer.balances);
  run_->states[from] = std::move(answer.state);
  --run_->missing;
  run_->last_news = context_.clock.now();
}

void Survey::accept_update(Rank from, RankState state) {
  // Without a reply, the rank takes the lease to be over.
  if (lease_left() > 0) wire_.send(from, Lease{lease_left()});
  lookout_.note(from, std::move(state));
}

RankState Survey::stand_in(Rank rank) const {
  RankState state;
  state.rank = rank;
  state.supervised = job_.is_supervised(rank);
  state.host = job_.members[rank].host;
  state.pid = peers_[rank].pid != 0 ? peers_[rank].pid : job_.members[rank].pid;
  state.restarts = peers_[rank].restarts;
  const Seconds now = context_.clock.now();
  state.seconds = now - peers_[rank].asked_at.value_or(now);
  // An answer may be stuck behind data, and a rank that takes or sends that is not silent.
  const Seconds silent = std::min(state.seconds, now - wire_.heard_at(rank));
  if (state.supervised && silent >= std::min(kUnreachableAfter, context_.call.limits.silence)) {
    state.activity = Activity::unreachable;
    state.seconds = silent;
  }
  return state;
}

// Keeps the last known state at hand for SIGTERM.
void Survey::remember(const Snapshot& snapshot, bool detailed) const {
  if (job_.is_slave() || context_.host->is_supervisor()) return;
  watchdog::remember(snapshot, detailed, job_.rank, context_.host->report_directory(),
                     lease_left());
}

void Survey::end() {
  Census run = *std::exchange(run_, std::nullopt);
  for (Rank rank = 0; rank < static_cast<Rank>(run.states.size()); ++rank) {
    if (rank == job_.rank) {
      run.states[rank] = respondent_.own_state(detail_of(run.query));
      run.audit.add(rank, balances_of(rank, wire_.counts(), run.audit.routes_of(rank)));
      lookout_.forget(rank);
    } else if (!run.states[rank].answered) {
      run.states[rank] = stand_in(rank);
      peers_[rank].is_away = true;
      lookout_.forget(rank);
    }
  }
  Snapshot snapshot{job_.has_master, std::move(run.states), run.audit.quiet()};
  remember(snapshot, run.query.detailed);
  if (!run.query.errands.empty()) {
    // Only the states tell which routes matter. Those of a deadlock stay the same.
    routes_ = routes_for(run.query, snapshot);
    if (!run.is_repeat && !run.audit.covers(routes_)) return begin(std::move(run.query), true);
  }
  snapshot_ = std::move(snapshot);
  finished_ = begun_;
  lookout_.note_snapshot();
}

void Survey::tend() {
  respondent_.tend();
  if (!run_ && wanted_) {
    ++begun_;
    begin(*std::exchange(wanted_, std::nullopt), false);
  }
  if (!run_) return;
  const bool detailed = run_->query.detailed;
  const Seconds waited = context_.clock.now() - run_->last_news;
  const bool is_located = !detailed || context_.host->locate(run_->began_really);
  if ((run_->missing <= 0 && is_located) || waited > (detailed ? kFullPatience : kBriefPatience)) {
    end();
  }
}

}  // namespace rmpipp
