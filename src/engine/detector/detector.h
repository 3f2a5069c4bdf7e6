// Watches this rank's wait: surveys the job after a moment, and acts on what the states show.
//
// Of the ranks that wait, one is the judge, and the others hold its lease. It surveys ever more
// rarely. That makes no verdict late, since a deadlock forms only when a rank settles in a new
// state, and such a rank tells the judge.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/detector/survey.h"

namespace rmpipp {

class Detector {
 public:
  Detector(Context& context, const Membership& job, Wire& wire, Survey& survey)
      : context_(context), call_(context.call), job_(job), wire_(wire), survey_(survey) {}

  // On each turn of a wait that is unmet. Throws Raised for a timeout or a silent rank; a deadlock
  // becomes the pending verdict of every wait in it.
  void watch();
  // The wait is over, so another rank has to judge from now on.
  void stand_down() {
    if (std::exchange(is_judge_, false)) survey_.give_up_lease();
  }
  [[nodiscard]] bool is_overdue() const;
  // True if the message has ended this rank's wait.
  bool accept(const Delivery& delivery);
  // Lets the condemned raise once all of them know.
  void tend();

  // Writes the report, and gives the fault its `log` and `status`.
  void file_report(Fault& fault, const std::string& verdict, const Snapshot& snapshot);

 private:
  struct Sentencing {
    std::vector<Rank> condemned;
    std::size_t unconfirmed = 0;
    Seconds due = 0;
  };

  [[nodiscard]] Seconds stagger() const;
  [[nodiscard]] Seconds turn() const;
  [[nodiscard]] Seconds deadline() const;
  [[nodiscard]] bool needs_master() const;
  [[nodiscard]] bool waits_on_busy_master(const Snapshot& snapshot) const;
  [[nodiscard]] std::vector<Rank> find_silent(const Snapshot& snapshot) const;
  void consider(const Snapshot& snapshot);
  void begin_wait();
  void look(Seconds now);
  void begin_survey(Detail detail, Errand errand);
  void condemn(const Snapshot& snapshot, const std::vector<Rank>& stuck);
  void settle_overdue(const Snapshot& snapshot, const Fault* own);
  void report_slow(const Snapshot& snapshot);

  const Context& context_;
  Call& call_;
  const Membership& job_;
  Wire& wire_;
  Survey& survey_;
  WaitId wait_{};
  std::uint64_t awaited_ = 0;  // the number of a survey; 0 for none
  Detail detail_ = Detail::brief;
  Errand errand_ = Errand::verdict;
  bool is_judge_ = false;
  Seconds began_at_ = 0;     // of the last survey
  Seconds took_ = 0;         // its length
  Seconds pause_ = 0;        // that follows it, unless there is cause for another
  Seconds next_look_ = 0;    // for such a cause
  Seconds next_survey_ = 0;  // without one
  Seconds next_detail_ = 0;
  std::optional<Overdue> overdue_;  // as another rank has found this wait to be
  std::optional<Sentencing> sentencing_;
};

}  // namespace rmpipp
