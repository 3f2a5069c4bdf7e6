// Collects the states of all ranks, and answers others who do. Each rank is asked directly: any
// rank between could be computing or stopped, and the asker has to take in every state anyhow.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/audit.h"
#include "engine/detector/lookout.h"
#include "engine/detector/respondent.h"

namespace rmpipp {

class Survey {
 public:
  Survey(const Context& context, const Membership& job, Wire& wire, Respondent::OwnState own_state)
      : context_(context),
        job_(job),
        wire_(wire),
        respondent_(context, job, wire, std::move(own_state)) {}

  // The number of a survey that begins no earlier than now. With an errand, its snapshot also shows
  // which routes are quiet, as far as that matters to find_stuck().
  std::uint64_t request(Detail detail, std::optional<Errand> errand = {}, Seconds lease = 0);
  [[nodiscard]] bool has_finished(std::uint64_t number) const { return finished_ >= number; }
  // Of the last survey that finished.
  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] RankState own_state() const { return respondent_.own_state(Detail::brief); }
  [[nodiscard]] const Respondent& respondent() const { return respondent_; }

  // Under a lease: whether the last snapshot and the updates since call for another survey.
  bool is_alarming() { return lookout_.is_alarming(snapshot_, own_state()); }
  // Tells the others, unless the lease is about to end by itself.
  void give_up_lease();

  // Gives the watchdog the ranks, before anything is known of their states.
  void remember_members();

  void accept(Delivery& delivery);
  void tend();

 private:
  struct Interviewee {
    std::optional<Seconds> asked_at;  // of the query that it has not answered
    bool is_away = false;             // it has missed a survey since
    std::int32_t pid = 0;
    std::uint32_t restarts = 0;
  };
  struct Census {
    Query query;
    Audit audit;
    bool is_repeat = false;
    Seconds last_news = 0;  // its start, or its latest answer
    Seconds began_really = 0;
    Rank missing = 0;
    std::vector<RankState> states;
  };

  [[nodiscard]] Seconds lease_left() const;
  void begin(Query query, bool is_repeat);
  void ask(Rank rank);
  void accept_answer(Rank from, Answer& answer);
  void accept_update(Rank from, RankState state);
  void end();
  [[nodiscard]] RankState stand_in(Rank rank) const;
  void remember(const Snapshot& snapshot, bool detailed) const;

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  Respondent respondent_;
  Lookout lookout_;
  std::vector<Interviewee> peers_;
  std::optional<Query> wanted_;
  std::optional<Census> run_;
  std::uint64_t censuses_ = 0;  // a survey takes one or two
  std::uint64_t begun_ = 0;
  std::uint64_t finished_ = 0;
  Snapshot snapshot_;
  std::vector<Route> routes_;  // that mattered to the last errand, and so may to the next
  Seconds leased_until_ = 0;
};

}  // namespace rmpipp
