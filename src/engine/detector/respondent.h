// A rank's side of the others' surveys: it answers them, and keeps any judge up to date.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "engine/core/context.h"
#include "transport/wire.h"

namespace rmpipp {

enum class Detail : std::uint8_t { brief, full };  // full has R stacks, logs and past operations

inline Detail detail_of(const Query& query) {
  return query.detailed ? Detail::full : Detail::brief;
}

// A lease that has no more than this to run delays no verdict much, even if its judge has left.
constexpr Seconds kShortLease = 0.75;

class Respondent {
 public:
  using OwnState = std::function<RankState(Detail)>;
  Respondent(const Context& context, const Membership& job, Wire& wire, OwnState own_state)
      : context_(context), job_(job), wire_(wire), own_state_(std::move(own_state)) {}

  // Its size does not grow with the job's.
  [[nodiscard]] RankState own_state(Detail detail) const;

  // A Query or a Lease.
  void accept(Delivery& delivery);
  void tend();

  // The end of the last lease of a rank whose turn comes earlier. Times are the active clock's.
  [[nodiscard]] Seconds led_until() const;
  // When another rank last began a survey for this.
  [[nodiscard]] Seconds asked_at(Errand errand) const;

 private:
  struct Question {
    Rank from;
    Query query;
    Seconds asked_really;
  };
  struct Judge {
    Seconds until = 0;
    bool comes_first = false;
    Bytes knows;  // the essence of the last state that it was given
  };

  void note_lease(Rank from, Seconds duration);
  bool answer(const Question& question);
  void update_judges();

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  OwnState own_state_;
  std::vector<Question> questions_;
  std::map<Errand, Seconds> asked_at_;
  std::map<Rank, Judge> judges_;
  Seconds lapsed_at_ = -kForever;  // led_until(), of the leases that are over
  Seconds next_update_ = 0;
};

}  // namespace rmpipp
