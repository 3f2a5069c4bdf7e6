// Collects the states of all ranks, and answers others who do.
#pragma once

#include <optional>
#include <vector>

#include "engine/core/context.h"
#include "transport/wire.h"

namespace rmpipp {

enum class Detail : std::uint8_t { brief, full };  // full has R stacks, logs and past operations

class Survey {
 public:
  using OwnState = std::function<RankState(Detail)>;
  Survey(const Context& context, const Membership& job, Wire& wire, OwnState own_state)
      : context_(context), job_(job), wire_(wire), own_state_(std::move(own_state)) {}

  // The number of a survey that begins no earlier than now.
  std::uint64_t request(Detail detail, bool judging = false);
  [[nodiscard]] bool has_finished(std::uint64_t number) const { return finished_ >= number; }
  // Of the last survey that finished.
  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] RankState own_state() const { return own_state_(Detail::brief); }

  void accept(Delivery& delivery);
  void tend();

  // When a lower rank last asked in order to judge, by the active clock.
  [[nodiscard]] Seconds superior_judged_at() const { return superior_judged_at_; }

 private:
  struct Respondent {
    std::optional<Seconds> asked_at;  // of the query that it has not answered
    std::int32_t pid = 0;
    std::uint32_t restarts = 0;
  };
  struct Question {
    Rank from;
    Query query;
    Seconds asked_at;
  };
  struct Census {
    Query query;
    Seconds last_news = 0;  // its start, or its latest answer
    Seconds began_really = 0;
    Rank missing = 0;
    std::vector<RankState> states;
  };

  void begin();
  void ask(Rank rank);
  void end();
  [[nodiscard]] RankState stand_in(Rank rank) const;
  void remember(const Snapshot& snapshot, bool detailed) const;

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  OwnState own_state_;
  std::vector<Respondent> peers_;
  std::vector<Question> questions_;
  std::optional<Query> wanted_;
  std::optional<Census> run_;
  std::uint64_t begun_ = 0;
  std::uint64_t finished_ = 0;
  Snapshot snapshot_;
  Seconds superior_judged_at_ = -kForever;
};

}  // namespace rmpipp
