#include "engine/detector/survey.h"

#include <algorithm>

#include "engine/core/watchdog.h"

namespace rmpipp {
namespace {

// For the next answer, not for all: on a crowded host, ranks answer one after the other.
constexpr Seconds kBriefPatience = 0.2;
constexpr Seconds kFullPatience = 0.45;
// A supervisor answers at once, so one that has not for this long is out of reach.
constexpr Seconds kUnreachableAfter = 2;

Detail detail_of(const Query& query) { return query.detailed ? Detail::full : Detail::brief; }

}  // namespace

std::uint64_t Survey::request(Detail detail, bool judging) {
  if (!wanted_) wanted_ = Query{begun_ + 1, false, false};
  wanted_->detailed = wanted_->detailed || detail == Detail::full;
  wanted_->judging = wanted_->judging || judging;
  return wanted_->survey;
}

void Survey::ask(Rank rank) {
  peers_[rank].asked_at = context_.clock.now();
  wire_.send(rank, run_->query);
}

void Survey::begin() {
  const Rank size = job_.size();
  run_ = Census{*std::exchange(wanted_, std::nullopt), context_.clock.now(), monotonic_now(), 0,
                std::vector<RankState>(size)};
  ++begun_;
  peers_.resize(size);
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank == job_.rank) continue;
    // A rank that is busy gets one query, not one for each survey, and holds up only the first.
    const bool is_away = peers_[rank].asked_at.has_value();
    if (!is_away) ask(rank);
    if (!is_away || job_.is_supervised(rank)) ++run_->missing;
  }
  if (begun_ > 1) return;
  // This rank may compute from now until SIGTERM, and never see the answers.
  Snapshot unanswered{job_.has_master, {}};
  for (Rank rank = 0; rank < size; ++rank) unanswered.ranks.push_back(stand_in(rank));
  remember(unanswered, false);
}

void Survey::accept(Delivery& delivery) {
  const Rank from = delivery.from;
  if (const auto* query = std::get_if<Query>(&delivery.message)) {
    if (query->judging && from < job_.rank) superior_judged_at_ = context_.clock.now();
    questions_.push_back({from, *query, monotonic_now()});
    return;
  }
  auto& answer = std::get<Answer>(delivery.message);
  if (from >= static_cast<Rank>(peers_.size())) return;
  peers_[from] = {std::nullopt, answer.state.pid, answer.state.restarts};
  if (!run_ || from >= static_cast<Rank>(run_->states.size())) return;
  if (answer.survey != run_->query.survey) {
    if (!job_.is_supervised(from)) ++run_->missing;
    return ask(from);
  }
  run_->states[from] = std::move(answer.state);
  --run_->missing;
  run_->last_news = context_.clock.now();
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
  watchdog::remember(snapshot, detailed, job_.rank, context_.host->report_directory());
}

void Survey::end() {
  Census run = *std::exchange(run_, std::nullopt);
  for (Rank rank = 0; rank < static_cast<Rank>(run.states.size()); ++rank) {
    if (rank == job_.rank) {
      run.states[rank] = own_state_(detail_of(run.query));
    } else if (!run.states[rank].answered) {
      run.states[rank] = stand_in(rank);
    }
  }
  snapshot_ = {job_.has_master, std::move(run.states)};
  finished_ = run.query.survey;
  remember(snapshot_, run.query.detailed);
}

void Survey::tend() {
  Host& host = *context_.host;
  if (!questions_.empty()) {
    const auto answer = [&](const Question& question) {
      if (question.query.detailed && !host.locate(question.asked_at)) return false;
      wire_.send(question.from,
                 Answer{question.query.survey, own_state_(detail_of(question.query))});
      return true;
    };
    questions_.erase(std::remove_if(questions_.begin(), questions_.end(), answer),
                     questions_.end());
  }
  if (!run_ && wanted_) begin();
  if (!run_) return;
  const bool detailed = run_->query.detailed;
  const Seconds waited = context_.clock.now() - run_->last_news;
  const bool is_located = !detailed || host.locate(run_->began_really);
  if ((run_->missing <= 0 && is_located) || waited > (detailed ? kFullPatience : kBriefPatience)) {
    end();
  }
}

}  // namespace rmpipp
