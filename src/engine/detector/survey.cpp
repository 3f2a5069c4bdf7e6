#include "engine/detector/survey.h"

#include <algorithm>

#include "engine/job.h"
#include "engine/watchdog.h"

namespace rmpipp {
namespace {

// For the next answer, not for all: on a crowded host, ranks answer one after the other.
constexpr Seconds kBriefPatience = 0.2;
constexpr Seconds kFullPatience = 0.45;
// A supervisor answers at once, so one that has not for this long is out of reach.
constexpr Seconds kUnreachableAfter = 2;

}  // namespace

std::uint64_t Survey::request(Detail detail, bool judging) {
  if (!wanted_) wanted_ = Query{begun_ + 1, false, false};
  wanted_->detailed = wanted_->detailed || detail == Detail::full;
  wanted_->judging = wanted_->judging || judging;
  return wanted_->survey;
}

void Survey::ask(Rank rank) {
  peers_[rank].asked_at = job_.context().clock.now();
  job_.send(rank, run_->query);
}

void Survey::begin() {
  const Rank size = job_.size();
  run_ = Run{*std::exchange(wanted_, std::nullopt), job_.context().clock.now(), monotonic_now(), 0,
             std::vector<RankState>(size)};
  ++begun_;
  peers_.resize(size);
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank == job_.rank()) continue;
    // A rank that is busy gets one query, not one for each survey, and holds up only the first.
    const bool is_away = peers_[rank].asked_at.has_value();
    if (!is_away) ask(rank);
    if (!is_away || job_.is_supervised(rank)) ++run_->missing;
  }
  if (begun_ > 1) return;
  // This rank may compute from now until SIGTERM, and never see the answers.
  Snapshot unanswered{job_.has_master(), {}};
  for (Rank rank = 0; rank < size; ++rank) unanswered.ranks.push_back(stand_in(rank));
  job_.judge().note_snapshot(unanswered, false);
}

void Survey::accept(Delivery& delivery) {
  const Rank from = delivery.from;
  if (const auto* query = std::get_if<Query>(&delivery.message)) {
    if (query->judging && from < job_.rank()) superior_judged_at_ = job_.context().clock.now();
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
  run_->last_news = job_.context().clock.now();
}

RankState Survey::stand_in(Rank rank) const {
  RankState state;
  state.rank = rank;
  state.supervised = job_.is_supervised(rank);
  state.host = job_.member(rank).host;
  state.pid = peers_[rank].pid != 0 ? peers_[rank].pid : job_.member(rank).pid;
  state.restarts = peers_[rank].restarts;
  const Seconds now = job_.context().clock.now();
  state.seconds = now - peers_[rank].asked_at.value_or(now);
  const Seconds limit = std::min(kUnreachableAfter, job_.context().limits.silence);
  if (state.supervised && state.seconds >= limit) state.activity = Activity::unreachable;
  return state;
}

void Survey::end() {
  Run run = *std::exchange(run_, std::nullopt);
  for (Rank rank = 0; rank < static_cast<Rank>(run.states.size()); ++rank) {
    if (rank == job_.rank()) {
      run.states[rank] = job_.own_state(run.query.detailed);
    } else if (!run.states[rank].answered) {
      run.states[rank] = stand_in(rank);
    }
  }
  snapshot_ = {job_.has_master(), std::move(run.states)};
  finished_ = run.query.survey;
  job_.judge().note_snapshot(snapshot_, run.query.detailed);
}

void Survey::tend() {
  Host& host = *job_.context().host;
  if (!questions_.empty()) {
    const auto answer = [&](const Question& question) {
      if (question.query.detailed && !host.locate(question.asked_at)) return false;
      job_.send(question.from,
                Answer{question.query.survey, job_.own_state(question.query.detailed)});
      return true;
    };
    questions_.erase(std::remove_if(questions_.begin(), questions_.end(), answer),
                     questions_.end());
  }
  if (!run_ && wanted_) begin();
  if (!run_) return;
  const bool detailed = run_->query.detailed;
  const Seconds waited = job_.context().clock.now() - run_->last_news;
  const bool is_located = !detailed || host.locate(run_->began_really);
  if ((run_->missing <= 0 && is_located) || waited > (detailed ? kFullPatience : kBriefPatience)) {
    end();
  }
}

}  // namespace rmpipp
