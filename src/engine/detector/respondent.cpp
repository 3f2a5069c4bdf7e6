#include "engine/detector/respondent.h"

#include <algorithm>

#include "diagnose/audit.h"
#include "diagnose/waits.h"
#include "engine/detector/lookout.h"
#include "engine/detector/turns.h"

namespace rmpipp {

RankState Respondent::own_state(Detail detail) const {
  RankState state = own_state_(detail);
  fold_needs(state.wait.needs);
  if (state.polled) fold_needs(state.polled->needs);
  // There is one for each rank, and no verdict or report has a use for them.
  state.wait.fingerprint.counts = {};
  return state;
}

void Respondent::note_lease(Rank from, Seconds duration) {
  Judge& judge = judges_[from];
  judge.until = context_.clock.now() + duration;
  judge.comes_first = comes_before(from, job_.rank, job_.size());
}

void Respondent::accept(Delivery& delivery) {
  if (const auto* lease = std::get_if<Lease>(&delivery.message)) {
    return note_lease(delivery.from, lease->duration);
  }
  auto& query = std::get<Query>(delivery.message);
  for (const Errand errand : query.errands) asked_at_[errand] = context_.clock.now();
  if (query.lease > 0) note_lease(delivery.from, query.lease);
  questions_.push_back({delivery.from, std::move(query), monotonic_now()});
}

Seconds Respondent::led_until() const {
  Seconds until = lapsed_at_;
  for (const auto& [rank, judge] : judges_) {
    if (judge.comes_first) until = std::max(until, judge.until);
  }
  return until;
}

Seconds Respondent::asked_at(Errand errand) const {
  const auto found = asked_at_.find(errand);
  return found == asked_at_.end() ? -kForever : found->second;
}

bool Respondent::answer(const Question& question) {
  const Query& query = question.query;
  if (query.detailed && !context_.host->locate(question.asked_really)) return false;
  Answer answer{query.survey, own_state(detail_of(query)),
                balances_of(job_.rank, wire_.counts(), query.routes)};
  if (const auto judge = judges_.find(question.from); judge != judges_.end()) {
    judge->second.knows = essence_of(answer.state);
  }
  wire_.send(question.from, std::move(answer));
  return true;
}

void Respondent::update_judges() {
  const Seconds now = context_.clock.now();
  next_update_ = now + kTimeToSettle;
  for (auto next = judges_.begin(); next != judges_.end();) {
    const Judge& judge = next->second;
    if (judge.until <= now && judge.comes_first) lapsed_at_ = std::max(lapsed_at_, judge.until);
    next = judge.until <= now ? judges_.erase(next) : std::next(next);
  }
  if (judges_.empty()) return;
  const RankState state = own_state(Detail::brief);
  const Bytes essence = essence_of(state);
  if (essence.empty()) {
    if (is_passive(state)) next_update_ -= state.seconds;
    return;
  }
  for (auto& [rank, judge] : judges_) {
    if (std::exchange(judge.knows, essence) == essence) continue;
    wire_.send(rank, Update{state});
    // A judge that is still there renews it.
    judge.until = std::min(judge.until, now + kShortLease);
  }
}

void Respondent::tend() {
  const auto is_answered = [this](const Question& question) { return answer(question); };
  questions_.erase(std::remove_if(questions_.begin(), questions_.end(), is_answered),
                   questions_.end());
  if (!judges_.empty() && context_.clock.now() >= next_update_) update_judges();
}

}  // namespace rmpipp
