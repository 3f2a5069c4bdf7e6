// Hears what each simulated R does and sees, and fails the run where a promise is broken. It knows
// nothing of the engine's insides.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "simulator/program.h"
#include "simulator/r_session.h"

namespace rmpipp::sim {

// One rank's run through one act. A master tries an act again after a fault.
struct Turn {
  std::size_t act = 0;
  int attempt = 0;
  Rank rank = 0;
};

class Referee {
 public:
  explicit Referee(const Program& program);

  [[nodiscard]] const Script& script_for(const Turn& turn) const;
  // Some R is about to take a step, which may be the moment for the trouble.
  void before_step();
  void note_r(Rank rank, RSession* session) { sessions_[rank] = session; }
  [[nodiscard]] bool has_struck() const { return struck_at_.has_value(); }
  [[nodiscard]] std::optional<Seconds> struck_at() const { return struck_at_; }

  // A message or a command counts against its receiver's budget from when its sender goes on until
  // the receiver asks for it.
  void note_sent(Rank to, int id, std::size_t size, bool is_command);
  void note_asked(Rank by, int id);

  void note_collective(const Turn& turn, const Step& step, const Fault* fault);
  // `step` is the script's length for a fault outside of it.
  void note_fault(const Turn& turn, std::size_t step, const Fault& fault);
  void note_end(const Turn& turn);
  void note_cancel(const Turn& turn) { cancelled_.insert({turn.act, turn.attempt}); }
  void note_death_told() { ++deaths_told_; }
  [[nodiscard]] bool has_told_death() const { return deaths_told_ > 0; }
  void note_notice(const Notice& notice);

  // After the run.
  void sum_up();
  [[nodiscard]] int faults() const { return faults_; }

 private:
  struct Outcomes {
    std::vector<Rank> passed;
    std::vector<Rank> failed;
    bool was_left = false;
  };

  [[nodiscard]] bool is_troubled(const Turn& turn) const;
  [[nodiscard]] bool may_be_disturbed(const Turn& turn, const Fault& fault) const;
  void strike();

  const Program& program_;
  std::vector<RSession*> sessions_;
  std::vector<std::size_t> dead_ends_;  // of a wrong program
  int steps_ = 0;
  std::optional<Seconds> struck_at_;
  std::vector<std::map<int, std::size_t>> held_;
  std::set<std::pair<Rank, int>> asked_;
  std::size_t largest_command_ = 0;
  std::map<std::pair<int, int>, Outcomes> collectives_;  // by attempt and id
  std::set<std::pair<std::size_t, int>> cancelled_;
  std::set<std::pair<std::size_t, int>> interrupted_;
  std::set<Rank> given_verdict_;
  int faults_ = 0;
  int deaths_told_ = 0;
  int unreceived_ = 0;
};

}  // namespace rmpipp::sim
